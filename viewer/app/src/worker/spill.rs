//! The engine's scratch file, in the browser's private file system (OPFS).
//!
//! A file is locked while its worker lives, and the browser unlocks it however the worker ends. So
//! every worker removes all the files that it can, and those are the ones that were left behind.

use std::io;

use futures::StreamExt;
use gloo::timers::future::{IntervalStream, TimeoutFuture};
use js_sys::{Date, IteratorNext, Math, Object, Promise, Reflect};
use ringscope_model::store::Spill;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;
use web_sys::{
    FileSystemDirectoryHandle, FileSystemFileHandle, FileSystemGetFileOptions,
    FileSystemReadWriteOptions, FileSystemSyncAccessHandle,
};

use super::global_scope::scope;

const PREFIX: &str = "ringscope-scratch";
/// The worker that this one replaces needs a moment to let go of its file.
const SECOND_SWEEP_MS: u32 = 3000;
/// Each port is an origin of its own, which may never be visited again. Where the browser has
/// storage buckets, it removes what is left there after this long.
const EXPIRY_MS: f64 = 3.0 * 24.0 * 3600.0 * 1000.0;
const RENEWAL_MS: u32 = 600_000;

#[wasm_bindgen]
extern "C" {
    type StorageBuckets;
    #[wasm_bindgen(method, catch)]
    fn open(this: &StorageBuckets, name: &str, options: &Object) -> Result<Promise, JsValue>;

    type StorageBucket;
    #[wasm_bindgen(method, js_name = getDirectory)]
    fn get_directory(this: &StorageBucket) -> Promise;
}

#[derive(Clone)]
pub struct ScratchFile(FileSystemSyncAccessHandle);

impl ScratchFile {
    /// `None` where the browser has no OPFS, as for a page that another host serves without TLS.
    pub async fn create() -> Option<Self> {
        if !scope().is_secure_context() {
            return None;
        }
        let directory = directory().await.ok()?;
        // Another tab's sweep may come between making the file and locking it.
        let file = match Self::create_in(&directory).await {
            Ok(file) => Ok(file),
            Err(_) => Self::create_in(&directory).await,
        };
        spawn_local(async move {
            _ = sweep(&directory).await;
            TimeoutFuture::new(SECOND_SWEEP_MS).await;
            _ = sweep(&directory).await;
            IntervalStream::new(RENEWAL_MS).for_each(|()| async { _ = open_bucket().await }).await;
        });
        file.ok()
    }

    /// Gives the disk space back at once, for a page that is closing.
    pub fn discard(&self) {
        _ = self.0.truncate_with_u32(0);
    }

    async fn create_in(directory: &FileSystemDirectoryHandle) -> Result<Self, JsValue> {
        let options = FileSystemGetFileOptions::new();
        options.set_create(true);
        let name = format!("{PREFIX}-{:x}", Math::random().to_bits());
        let file: FileSystemFileHandle =
            directory.get_file_handle_with_options(&name, &options).await?.unchecked_into();
        Ok(Self(file.create_sync_access_handle().await?.unchecked_into()))
    }
}

impl Spill for ScratchFile {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        expect_all(self.0.write_with_u8_array_and_options(bytes, &at(offset)), bytes.len())
    }

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        expect_all(self.0.read_with_u8_array_and_options(bytes, &at(offset)), bytes.len())
    }
}

fn at(offset: u64) -> FileSystemReadWriteOptions {
    let options = FileSystemReadWriteOptions::new();
    options.set_at_f64(offset as f64);
    options
}

fn expect_all(moved: Result<f64, JsValue>, len: usize) -> io::Result<()> {
    match moved {
        Ok(moved) if moved == len as f64 => Ok(()),
        Ok(_) => Err(io::Error::other("the browser's storage is full")),
        Err(error) => {
            Err(io::Error::other(String::from(error.unchecked_into::<js_sys::Error>().message())))
        }
    }
}

async fn directory() -> Result<FileSystemDirectoryHandle, JsValue> {
    let directory = match open_bucket().await {
        Ok(bucket) => bucket.get_directory(),
        Err(_) => scope().navigator().storage().get_directory(),
    };
    Ok(directory.await?.unchecked_into())
}

/// Opening the bucket also puts off its expiry.
async fn open_bucket() -> Result<StorageBucket, JsValue> {
    let buckets: StorageBuckets =
        Reflect::get(&scope().navigator(), &"storageBuckets".into())?.unchecked_into();
    let options = Object::new();
    Reflect::set(&options, &"expires".into(), &(Date::now() + EXPIRY_MS).into())?;
    Ok(buckets.open(PREFIX, &options)?.await?.unchecked_into())
}

async fn sweep(directory: &FileSystemDirectoryHandle) -> Result<(), JsValue> {
    let (keys, mut names) = (directory.keys(), Vec::new());
    while let Some(name) = keys.next()?.await?.unchecked_into::<IteratorNext>().value().as_string()
    {
        names.push(name);
    }
    for name in names.iter().filter(|name| name.starts_with(PREFIX)) {
        // This fails for the files that are in use.
        _ = directory.remove_entry(name).await;
    }
    Ok(())
}

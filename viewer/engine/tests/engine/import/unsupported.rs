//! Formats that are known and not read.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use ringscope_engine::Loader;
use ringscope_model::Model;

fn refusal(name: &str, bytes: &[u8]) -> String {
    Loader::load_all(Model::default(), [(name, bytes)]).err().expect("it was read").to_string()
}

#[test]
fn each_is_refused_by_name_with_its_converter() {
    let etl = [&[0, 0, 1, 0][..], &[0; 68], &[2, 0, 2, 0xc0, 0x90, 1, 0, 0]].concat();
    let formats: [(&[u8], &str, &str); 7] = [
        (b"\x17\x08\x44tracing6\0\n# tracer: nop\n", "trace.dat", "trace-cmd report"),
        (b"/* CTF 1.8 */\ntrace; major 1\n", "CTF", "babeltrace2"),
        (b"\x57\x1d\xd1\x75\0\0", "CTF", "babeltrace2"),
        (b"\xc1\x1f\xfc\xc1\0\0", "CTF", "babeltrace2"),
        (b"\x1e{\"type\": \"preamble\", \"version\": 2}", "CTF", "babeltrace2"),
        (b"FLR\0\0\x02\0\x01", "JFR", "jfrconv"),
        (&etl, "ETL", "wpaexporter"),
    ];
    for (bytes, name, converter) in formats {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(bytes).unwrap();
        let tar = [&[b'x'; 257][..], b"ustar", &[0; 250], bytes].concat();
        for file in [bytes, &gzip.finish().unwrap(), &tar] {
            let message = refusal("file", file);
            assert!(message.contains(name) && message.contains(converter), "{message}");
        }
    }
}

#[test]
fn what_cannot_be_unpacked_is_known_by_its_name() {
    let message = refusal("app.JFR.xz", b"\xfd7zXZ\0\0\x04");
    assert!(message.contains("xz -dk") && message.contains("jfrconv"), "{message}");
}

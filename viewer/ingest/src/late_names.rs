//! Names and lines for the frames that lack them, from debug files that the host finds by build id.

use std::collections::BTreeMap;

use ringscope_model::{CodeKind, FrameId, FrameName, Model};

use crate::binaries::{Binaries, Build};

type Addresses = Vec<(FrameId, u64)>;

/// Comes when all files are read.
pub fn name_afterwards(model: &mut Model, binaries: &mut dyn Binaries) {
    if !binaries.has_debug_files() {
        return;
    }
    let mut builds: BTreeMap<(&str, &str), (bool, Addresses)> = BTreeMap::new();
    for (id, frame) in model.stacks.frames().iter() {
        let (function, build_id) =
            (model.stacks.functions()[frame.function], &model.strings[frame.build_id]);
        let lacks_line = frame.line == 0 && frame.inlined_into.is_none();
        if function.kind == CodeKind::User
            && lacks_line
            && frame.address != 0
            && !build_id.is_empty()
        {
            let (lacks_names, frames) =
                builds.entry((build_id, &model.strings[function.module])).or_default();
            *lacks_names |= model.strings[function.name].contains("+0x");
            frames.push((id, frame.address));
        }
    }
    let describe = |((id, module), (lacks_names, frames)): ((&str, &str), _)| {
        (Build { id: id.to_owned(), module: module.to_owned(), lacks_names }, frames)
    };
    let mut builds: Vec<(Build, Vec<_>)> = builds.into_iter().map(describe).collect();
    // The time for downloads may run out, and a name is worth more than a line.
    builds.sort_by_key(|(build, frames)| std::cmp::Reverse((build.lacks_names, frames.len())));
    for (build, frames) in builds {
        let addresses: Vec<u64> = frames.iter().map(|it| it.1).collect();
        for ((id, address), names) in
            frames.into_iter().zip(binaries.name_addresses(&build, &addresses))
        {
            let mut inlined_into = None;
            for (index, (function, file, line)) in names.iter().enumerate() {
                let name = FrameName::new(function, &build.module);
                let name =
                    FrameName { file, line: *line, inlined_into, build_id: &build.id, ..name };
                if index + 1 < names.len() {
                    inlined_into = Some(model.frame(&name));
                } else {
                    model.stacks.rename_frame(
                        &mut model.strings,
                        id,
                        &FrameName { address, ..name },
                    );
                }
            }
        }
    }
}

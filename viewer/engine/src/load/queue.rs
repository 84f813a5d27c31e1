//! The files of other tools, which are read one after the other.
//!
//! Their order is that of their formats and then that of the inputs, so the files that know most
//! about their clock come first, whichever way round the user names them.

use std::collections::BTreeMap;

use ringscope_ingest::binaries::{Binaries, SavedNames};
use ringscope_ingest::formats::perf::{self, PerfReader};
use ringscope_ingest::formats::trace2::Logs;
use ringscope_ingest::importer::{FORMATS, Head, Importer};
use ringscope_ingest::{InputId, LoadError, check_limits};
use ringscope_model::limits::MAX_SAVED_NAMES_BYTES;
use ringscope_model::{Model, SourceId};

use super::input::{Input, Supply};

#[derive(Default)]
pub(super) struct Queue {
    pub binaries: Option<Box<dyn Binaries>>,
    pub trace2_logs: Logs,
    /// By the rank of their format, and their first input.
    jobs: BTreeMap<(usize, InputId), Job>,
    /// The `data.N` files of perf directories that have not joined their `data` yet.
    loose_parts: Vec<InputId>,
}

struct Job {
    inputs: Vec<InputId>,
    reader: Reader,
    /// The id that its source gets; `None` until its turn.
    source: Option<SourceId>,
}

enum Reader {
    Names(Vec<u8>),
    Perf(Box<PerfReader>),
    Other(Box<dyn Importer>),
}

impl Queue {
    /// Takes the input on if it is of a known format.
    pub fn add(&mut self, id: InputId, input: &Input, head: &[u8]) -> bool {
        let head = Head {
            name: &input.name,
            bytes: head,
            shift_ns: input.shift_ns,
            trace2_logs: &self.trace2_logs,
        };
        let (rank, reader) = if SavedNames::is_in(head.bytes) {
            (0, Reader::Names(Vec::new()))
        } else if let Some(reader) = PerfReader::open(&head, input.can_seek()) {
            (1, Reader::Perf(Box::new(reader)))
        } else if perf::is_part(&head) {
            self.loose_parts.push(id);
            return true;
        } else {
            let mut formats = FORMATS.iter().zip(2..);
            let opened = formats.find_map(|(format, rank)| Some((rank, (format.open)(&head)?)));
            let Some((rank, importer)) = opened else { return false };
            (rank, Reader::Other(importer))
        };
        self.jobs.insert((rank, id), Job { inputs: vec![id], reader, source: None });
        true
    }

    pub fn wanted(&self) -> Option<InputId> {
        self.jobs.values().next().map(Job::wanted)
    }

    pub fn may_need_binaries(&self) -> bool {
        self.jobs
            .values()
            .any(|job| matches!(&job.reader, Reader::Perf(reader) if reader.may_have_stacks()))
    }

    /// Reads until the input whose turn it is runs dry.
    pub fn pump(&mut self, model: &mut Model, inputs: &mut [Input]) -> Result<(), LoadError> {
        self.join_parts(inputs)?;
        while let Some(mut entry) = self.jobs.first_entry() {
            let job = entry.get_mut();
            job.source.get_or_insert(SourceId(model.sources.len() as u32));
            let input = &mut inputs[job.wanted().0 as usize];
            let supply = input.fill(1);
            if supply == Supply::Dry {
                break;
            }
            if job.read(model, input, supply == Supply::End, &mut self.binaries)? {
                entry.remove().close(model, inputs);
            }
            check_limits(model)?;
        }
        Ok(())
    }

    /// A part belongs to the nearest `data` before it with the same directory, or else after it.
    fn join_parts(&mut self, inputs: &[Input]) -> Result<(), LoadError> {
        let name = |id: InputId| inputs[id.0 as usize].name.as_str();
        let directory = |id: InputId| name(id).rsplit_once('/').map(|(directory, _)| directory);
        self.loose_parts.sort_unstable();
        for part in self.loose_parts.drain(..) {
            let heads = self.jobs.values_mut().filter_map(|job| match &mut job.reader {
                Reader::Perf(reader) if reader.is_directory() && job.source.is_none() => {
                    Some((&mut job.inputs, reader))
                }
                _ => None,
            });
            let nearest = heads.min_by_key(|(files, _)| {
                let head = files[0];
                (directory(head) != directory(part), head > part, head.0.abs_diff(part.0))
            });
            let Some((files, reader)) = nearest else {
                let problem = "this is one file of a directory from `perf record --threads`; \
                               open the whole directory";
                let name = name(part).to_owned();
                return Err(LoadError::Unreadable { name, problem: problem.to_owned() });
            };
            files.push(part);
            reader.add_part(name(part));
        }
        Ok(())
    }
}

impl Job {
    fn wanted(&self) -> InputId {
        match &self.reader {
            Reader::Perf(reader) => self.inputs[reader.wanted_file()],
            _ => self.inputs[0],
        }
    }

    /// Hands over what `input` holds, or its end. Returns whether the job is done.
    fn read(
        &mut self,
        model: &mut Model,
        input: &mut Input,
        is_end: bool,
        binaries: &mut Option<Box<dyn Binaries>>,
    ) -> Result<bool, LoadError> {
        let mut is_done = is_end;
        match &mut self.reader {
            Reader::Names(bytes) if is_end => {
                *binaries = Some(Box::new(SavedNames::from_bytes(&input.name, bytes)?));
            }
            Reader::Names(bytes) if bytes.len() + input.held.len() > MAX_SAVED_NAMES_BYTES => {
                let problem = "the list of function names is too long; open a shorter part";
                let (name, problem) = (input.name.clone(), problem.to_owned());
                return Err(LoadError::Unreadable { name, problem });
            }
            Reader::Names(bytes) => bytes.append(&mut input.held),
            Reader::Other(importer) if is_end => importer.finish(model)?,
            Reader::Other(importer) => importer.feed(model, &input.held)?,
            Reader::Perf(reader) => {
                let bytes = Some(&input.held[..]).filter(|_| !is_end);
                if let Some(offset) = reader.read(model, binaries.as_deref_mut(), bytes)? {
                    input.seek(offset);
                }
                is_done = reader.is_done();
            }
        }
        input.held.clear();
        Ok(is_done)
    }

    fn close(self, model: &mut Model, inputs: &mut [Input]) {
        if let (Reader::Other(_), Some(source)) = (self.reader, self.source)
            && model.sources.get(source).is_some_and(|source| source.file_bytes == 0)
        {
            model.sources[source].file_bytes = inputs[self.inputs[0].0 as usize].offset;
        }
        self.inputs.iter().for_each(|input| inputs[input.0 as usize].close(model));
    }
}

//! Limits that take too long to reach through a file alone, and those that only a query meets.

use ringscope_engine::Loader;
use ringscope_ingest::LoadError;
use ringscope_model::limits::{MAX_NESTED_LANES, MAX_SPAN_DEPTH, MAX_TRACKS};
use ringscope_model::time::TimeRange;
use ringscope_model::{Model, Owner, SourceId, Thread, TrackKind};
use ringscope_protocol::frame::{FrameEncoder, FramePlace};
use ringscope_protocol::profile::{SampledEvent, StackSample, StackSamples};

use crate::scenario::load_files;

#[test]
fn loading_stops_within_the_frame_that_brings_too_many_threads() {
    let sample = |tid| {
        let mut sample = StackSample::default();
        (sample.pid, sample.tid) = (1, tid);
        sample
    };
    let (mut samples, mut file) = (StackSamples::default(), Vec::new());
    samples.events.push(SampledEvent::default());
    samples.set_samples(&(1..100).map(sample).collect::<Vec<_>>());
    FrameEncoder::new(0).encode(FramePlace::default(), &samples).unwrap().append_to(&mut file);

    let mut loader = Loader::new(Model::default());
    (10..MAX_TRACKS).for_each(|_| _ = loader.model_mut().tasks.add_thread(Thread::default()));
    let input = loader.add_input("file");
    assert_eq!(loader.feed(input, &file), Err(LoadError::TooManyTracks));
    assert_eq!(loader.model().tasks.threads().len(), MAX_TRACKS + 1);
}

#[test]
fn all_tracks_together_have_a_limit_on_their_nesting() {
    let mut model = Model::default();
    let mut add_deep_track = || {
        let track = model.add_track(TrackKind::Spans, Owner::Machine(SourceId(0)), "");
        model.tracks[track].lane_at_depth(MAX_SPAN_DEPTH - 1).is_some()
    };
    let kept = (0..MAX_TRACKS).take_while(|_| add_deep_track()).count();
    assert_eq!(kept, MAX_NESTED_LANES / (MAX_SPAN_DEPTH - 1));
}

#[test]
fn a_long_name_is_not_repeated_for_each_field_inside_it() {
    let members: Vec<_> = (0..100).map(|index| format!(r#""m{index}":1"#)).collect();
    let (long, object) = ("n".repeat(10_000), format!("{{{}}}", members.join(",")));
    for file in [
        format!(r#"[{{"ph":"i","ts":1,"name":"a","args":{{"{long}":{object}}}}}]"#),
        format!(r#"{{"event":"data_json","sid":"a","key":"{long}","value":{object}}}"#),
    ] {
        let model = load_files(&[file.as_bytes()]);
        let event = model.events.during(TimeRange::ALL).next().unwrap();
        let fields = model.details.get(event.details).unwrap().fields;
        let names_bytes: usize = fields.iter().map(|(name, _)| name.len()).sum();
        assert!((10_000..30_000).contains(&names_bytes), "{names_bytes}");
    }
}

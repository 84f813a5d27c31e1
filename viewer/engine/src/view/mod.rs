//! What the viewer's page asks its worker, and the answers from the model.
//!
//! Both ends are one build of one wasm module, so none of this is a stable interface. A new kind
//! of question is a [`Query`] in a file of its own, and a line in [`answer`].

mod calls;
mod counters;
mod details;
mod digest;
mod eventful;
mod events;
mod export;
mod findings;
mod flows;
mod items;
mod message;
mod outline;
mod profile;
mod ranking;
mod report;
mod scope;
mod search;
mod summary;
mod tiles;
mod totals;

pub use calls::{Calls, GetCalls};
pub use counters::{Counters, GetCounters, GetRegions};
pub use details::{Arrow, Details, Fact, GetDetails, Spot, Value};
pub use digest::GetDigest;
pub use eventful::GetEventful;
pub use events::{EventPage, EventPlace, EventRow, GetEvents, Locate};
pub use export::{Export, ExportFormat};
pub use findings::{AboutThread, Focus, GetDelays, GetExplanation, GetFindings, GetPath, Path};
pub use items::{Found, Item, Neighbour, Pick};
pub use message::{FromWorker, Link, Phase, Present, Remote, Status, ToWorker, decode, encode};
pub use outline::{GetOutline, Group, GroupKey, Outline, TrackInfo};
pub use profile::{FunctionName, GetProfile, HotLine, ProfileAnswer, ProfileContent, ProfileForm};
pub use report::GetReport;
use ringscope_model::Model;
pub use scope::Scope;
pub use search::{Match, Search, SearchResult};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use summary::GetSummary;
pub use tiles::{Crowd, GetTiles, Level, Slice, Subject, Tile, TileKey, TileLane, TileRequest};
pub use totals::{CounterTotals, CpuTotals, GetTotals, SpanTotals, ThreadTotals, Totals, TotalsBy};

/// A question with its kind of answer. Ids in it may come from a URL, and so be of no recording.
pub trait Query: Clone + PartialEq + Serialize + DeserializeOwned + 'static {
    type Answer: Serialize + DeserializeOwned + 'static;

    /// The worker does nothing else meanwhile, so this should take a few frames at most.
    fn answer(&self, model: &Model) -> Self::Answer;

    fn name() -> &'static str {
        std::any::type_name::<Self>()
    }
}

/// Answers the encoded query of the type called `name`.
pub fn answer(model: &Model, name: &str, query: &[u8]) -> Vec<u8> {
    let handlers = [
        handler::<GetCounters>(),
        handler::<GetCalls>(),
        handler::<GetDetails>(),
        handler::<GetDigest>(),
        handler::<GetEventful>(),
        handler::<GetEvents>(),
        handler::<GetDelays>(),
        handler::<GetExplanation>(),
        handler::<GetFindings>(),
        handler::<GetPath>(),
        handler::<GetOutline>(),
        handler::<GetRegions>(),
        handler::<GetReport>(),
        handler::<GetProfile>(),
        handler::<GetSummary>(),
        handler::<GetTiles>(),
        handler::<GetTotals>(),
        handler::<Locate>(),
        handler::<Neighbour>(),
        handler::<Pick>(),
        handler::<Search>(),
    ];
    let found = handlers.into_iter().find(|(known, _)| *known == name);
    let (_, handle) = found.unwrap_or_else(|| panic!("{name} is not listed in view::answer"));
    handle(model, query)
}

type Handler = fn(&Model, &[u8]) -> Vec<u8>;

fn handler<Q: Query>() -> (&'static str, Handler) {
    (Q::name(), |model, query| encode(&decode::<Q>(query).answer(model)))
}

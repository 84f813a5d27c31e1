//! What the viewer's page asks its worker, and the answers from the model.
//!
//! Both ends are one build of one wasm module, so none of this is a stable interface. A new kind
//! of question is a [`Query`] in a file of its own, and a line in [`answer`].

mod active_range;
mod calls;
mod chosen_finding;
mod counters;
mod details;
mod digest;
mod events;
mod export;
mod findings;
mod flows;
mod groups;
mod items;
mod message;
mod outline;
mod profile;
mod query;
mod ranking;
mod report;
mod scope;
mod search;
mod summary;
mod tiles;
mod totals;

pub use active_range::GetActiveRange;
pub use calls::{Calls, GetCalls};
pub use chosen_finding::{GetFinding, GetFindingScope};
pub use counters::{Counters, GetCounters, GetRegions};
pub use details::{Arrow, Fact, FactValue, GetDetails, ItemDetails, TrackPoint};
pub use digest::GetDigest;
pub use events::{EventPage, EventPlace, EventRow, GetEvents, Locate};
pub use export::{Export, ExportFormat};
pub use findings::{
    AboutThread, Findings, Focus, GetDelays, GetExplanation, GetFindings, GetPath, Path,
};
pub use groups::{Group, GroupKey, TrackInfo};
pub use items::{Found, Item, Neighbour, Pick};
pub use message::{
    CollectorState, FromWorker, Link, Phase, Remote, StartCheckpoint, Status, ToWorker, decode,
    encode,
};
pub use outline::{GetOutline, Outline};
pub use profile::{
    FunctionName, GetProfile, HotLine, MAX_ROWS as MAX_PROFILE_ROWS, ProfileAnswer, ProfileContent,
    ProfileForm,
};
pub use query::Query;
pub use report::GetReport;
pub use ringscope_export::{FindingPlace, FirstView, RedactionRules};
use ringscope_model::Model;
pub use scope::Scope;
pub use search::{Match, Search, SearchResult};
pub use summary::GetSummary;
pub use tiles::{
    GetTiles, Level, MergedSlices, Slice, Subject, Tile, TileKey, TileLane, TileRequest,
};
pub use totals::{CounterTotals, CpuTotals, GetTotals, SpanTotals, ThreadTotals, Totals, TotalsBy};

/// Answers the encoded query of the type called `name`.
pub fn answer(model: &Model, name: &str, query: &[u8]) -> Vec<u8> {
    let handlers = [
        handler::<GetCounters>(),
        handler::<GetCalls>(),
        handler::<GetDetails>(),
        handler::<GetDigest>(),
        handler::<GetActiveRange>(),
        handler::<GetEvents>(),
        handler::<GetDelays>(),
        handler::<GetExplanation>(),
        handler::<GetFinding>(),
        handler::<GetFindingScope>(),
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

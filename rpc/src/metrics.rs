//! `/metrics`, in the OpenMetrics text format that Prometheus scrapes.

use std::fmt;

use futures_util::FutureExt;
use http::StatusCode;
use jsonrpsee::server::HttpResponse;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, text},
    metrics::MetricType::{self, Counter, Gauge},
    registry::Registry,
};
use quittance_engine::{
    Engine, ErrorCode, WaitingOn,
    metrics::{Activity, Backlog, Histogram, Metrics, RunnerBacklog, Transitions},
};

use crate::resource::{PLAIN_TEXT, Resource, respond};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// It must lie behind the door. Its own engine may read nothing.
pub(crate) fn resource(engine: &Engine) -> Resource {
    let nobody = quittance_engine::Caller::Worker { runtimes: Vec::new(), owners: Vec::new() };
    Resource { path: "/metrics", engine: engine.as_caller(nobody), answer: |engine| scrape(engine).boxed() }
}

async fn scrape(engine: Engine) -> HttpResponse {
    let metrics = match engine.metrics().await {
        Ok(metrics) => metrics,
        Err(error) => {
            let is_denied = error.code == ErrorCode::PermissionDenied;
            let status = if is_denied { StatusCode::FORBIDDEN } else { StatusCode::SERVICE_UNAVAILABLE };
            return respond(status, PLAIN_TEXT, format!("{error}\n"));
        }
    };
    let (mut registry, mut body) = (Registry::with_prefix("quittance"), String::new());
    registry.register_collector(Box::new(Scrape(metrics)));
    match text::encode(&mut body, &registry) {
        Ok(()) => respond(StatusCode::OK, OPEN_METRICS, body),
        Err(error) => respond(StatusCode::INTERNAL_SERVER_ERROR, PLAIN_TEXT, format!("{error}\n")),
    }
}

#[derive(Debug)]
struct Scrape(Metrics);

impl Collector for Scrape {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = Page(encoder);
        let version = [([("version", env!("CARGO_PKG_VERSION"))], 1.0)];
        page.family(Gauge, "build_info", "The server's version.", version)?;
        page.activity(&self.0.activity)?;
        page.backlog(&self.0.backlog)
    }
}

struct Page<'a>(DescriptorEncoder<'a>);

impl Page<'_> {
    fn activity(&mut self, activity: &Activity) -> fmt::Result {
        let runners = || activity.transitions.iter().map(|(runner, counts)| (("runner", runner.as_str()), counts));
        let each =
            |count: fn(&Transitions) -> u64| runners().map(move |(runner, counts)| ([runner], count(counts) as f64));
        self.family(Counter, "commands_accepted", "New commands.", each(|counts| counts.accepted))?;
        self.family(Counter, "attempts", "Attempts handed to a runner.", each(|counts| counts.attempts))?;
        let outcomes = runners().flat_map(|(runner, counts)| {
            let outcomes = Transitions::OUTCOMES.into_iter().zip(counts.outcomes);
            outcomes.map(move |(state, count)| ([runner, ("outcome", state.name())], count as f64))
        });
        self.family(Counter, "command_outcomes", "Commands that came to rest in a state.", outcomes)?;
        self.histogram("commit_seconds", "How long a synced commit took.", &activity.commit_seconds)?;
        self.histogram("batch_inputs", "Requests and reports in one commit.", &activity.batch_inputs)
    }

    fn backlog(&mut self, backlog: &Backlog) -> fmt::Result {
        let runners = || backlog.runners.iter().map(|(runner, open)| (("runner", runner.as_str()), open));
        let each = |value: fn(&RunnerBacklog) -> f64| runners().map(move |(runner, open)| ([runner], value(open)));
        let queued = runners().flat_map(|(runner, open)| {
            WaitingOn::ALL.map(|reason| {
                let name = serde_variant::to_variant_name(&reason).unwrap_or_default();
                ([runner, ("reason", name)], open.queued.get(&reason).map_or(0.0, |&count| count as f64))
            })
        });
        self.family(Gauge, "commands_queued", "Queued commands, by what they wait on.", queued)?;
        let oldest = each(|open| open.oldest_queued.as_secs_f64());
        self.family(Gauge, "oldest_queued_seconds", "The age of the oldest queued command.", oldest)?;
        self.family(
            Gauge,
            "commands_running",
            "Commands that are dispatching or started.",
            each(|open| open.running as f64),
        )?;
        self.family(
            Gauge,
            "unknown_outcomes",
            "Commands that are recovery_required.",
            each(|open| open.unknown as f64),
        )?;
        self.family(Gauge, "open_questions", "Questions that wait for a person.", each(|open| open.questions as f64))?;
        self.family(Gauge, "paused_runners", "Paused runtimes.", each(|open| open.paused as f64))?;
        self.family(Gauge, "paused_tasks", "Paused tasks.", [([], backlog.paused_tasks as f64)])?;
        let concerns = backlog.attention.iter().map(|(&concern, &count)| ([("concern", concern)], count as f64));
        self.family(Gauge, "needs_attention", "Machines that need a person.", concerns)?;
        let machines = backlog.machines.iter();
        let machines = machines.map(|((kind, state), &count)| ([("kind", &**kind), ("state", &**state)], count as f64));
        self.family(Gauge, "open_machines", "Unfinished machines other than commands.", machines)
    }

    fn family<'l, const LABELS: usize>(
        &mut self,
        sort: MetricType,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = ([(&'l str, &'l str); LABELS], f64)>,
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, sort)?;
        samples.into_iter().try_for_each(|(labels, value)| match sort {
            Counter => family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, f64>(&value, None),
            _ if LABELS == 0 => family.encode_gauge(&value),
            _ => family.encode_family(&labels)?.encode_gauge(&value),
        })
    }

    fn histogram(&mut self, name: &str, help: &str, histogram: &Histogram) -> fmt::Result {
        let count = histogram.buckets.iter().map(|(_, count)| count).sum();
        let mut metric = self.0.encode_descriptor(name, help, None, MetricType::Histogram)?;
        metric.encode_histogram::<NoLabelSet>(histogram.sum, count, &histogram.buckets, None)
    }
}

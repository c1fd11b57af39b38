//! Pushed events a second, stored and deduplicated.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use quittance::Engine;
use quittance::rpc::{Client, Server, methods};
use quittance::standins::intake::{Intake, Push};
use quittance::standins::{StandIns, api};
use tokio::task::JoinSet;

use super::{BUSY, Host, Setup, page};

pub(super) const FEW_CALLERS: usize = 4;
/// Each waits for its page, so a few leave the host time for other work.
const MANY_CALLERS: usize = 16;
const PAGE: usize = 100;
/// How many of a page were in its caller's page before.
const REPEATS: usize = 10;
const LENGTH: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(super) enum Door {
    Rust(Engine),
    Rpc(Client),
}

pub(super) async fn report(scratch: &Path) -> Result<()> {
    println!("| through | connection | callers | events pushed a second | of those, new | made into work a second |");
    println!("|---|---|--:|--:|--:|--:|");
    for is_rpc in [false, true] {
        for window in [Some(StandIns::default().batch_window), None] {
            for callers in [FEW_CALLERS, MANY_CALLERS] {
                measure(scratch, is_rpc, callers, Setup { window, ..Setup::default() }).await?;
            }
        }
    }
    println!();
    Ok(())
}

async fn measure(scratch: &Path, is_rpc: bool, callers: usize, setup: Setup) -> Result<()> {
    let host = Host::open(scratch, setup).await?;
    let server = Server::start(host.engine.clone(), ([127, 0, 0, 1], 0).into()).await?;
    let (name, door) = match is_rpc {
        true => ("RPC", Door::Rpc(Client::connect(server.endpoint()).await?)),
        false => ("Rust", Door::Rust(host.engine.clone())),
    };
    let began = Instant::now();
    let Intake { stored, duplicates, .. } = flood(door, callers, move || began.elapsed() < LENGTH).await?;
    let routed = stored - api::status(&host.engine).await?.pending_count;
    let seconds = began.elapsed().as_secs_f64();
    let [pushed, new, routed] = [stored + duplicates, stored, routed].map(|count| count as f64 / seconds);
    println!("| {name} | {} | {callers} | {pushed:.0} | {new:.0} | {routed:.0} |", setup.connection_name());
    Ok(host.engine.close().await?)
}

/// Pushes pages to the busy source as fast as they are taken, and gives the totals.
pub(super) async fn flood(
    door: Door,
    count: usize,
    goes_on: impl Fn() -> bool + Clone + Send + 'static,
) -> Result<Intake> {
    let mut callers = JoinSet::new();
    for _ in 0..count {
        let (door, goes_on) = (door.clone(), goes_on.clone());
        callers.spawn(async move {
            let (mut rng, mut repeated, mut intakes) = (Rng::new(), Vec::new(), Vec::new());
            while goes_on() {
                let (mut page, repeats) = (page(BUSY, PAGE - repeated.len(), &mut rng), repeated.len());
                let next = page.events[..REPEATS].to_vec();
                page.events.append(&mut std::mem::replace(&mut repeated, next));
                let intake = door.push(page).await?;
                ensure!((intake.stored, intake.duplicates) == (PAGE - repeats, repeats), "a page got {intake:?}");
                intakes.push(intake);
            }
            Ok(intakes)
        });
    }
    let mut total = Intake::default();
    for intake in callers.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat() {
        (total.stored, total.duplicates) = (total.stored + intake.stored, total.duplicates + intake.duplicates);
    }
    Ok(total)
}

impl Door {
    async fn push(&self, page: Push) -> Result<Intake> {
        Ok(match self {
            Self::Rust(engine) => api::push(engine, page).await?,
            Self::Rpc(client) => client.call::<methods::PushEvents>(&page).await?,
        })
    }
}

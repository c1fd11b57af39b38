//! Whether a long workflow's steps get dearer, and what resuming it costs.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quittance::workflows::Handle;
use quittance::{Engine, Function, Workflow};
use tokio::runtime::Runtime;

pub fn report(scratch: &Path) -> Result<()> {
    println!("| steps | a step in the first tenth, ms | in the last tenth, ms | resuming, ms |\n|--:|--:|--:|--:|");
    [1_000, 10_000, 30_000].into_iter().try_for_each(|steps| Runtime::new()?.block_on(measure(scratch, steps)))
}

async fn measure(scratch: &Path, steps: usize) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("long-").tempdir_in(scratch)?;
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&times);
    let tick = Function::new("tick", move |step: usize, _| {
        noted.lock().expect("noting never panics").push(Instant::now());
        async move { Ok::<_, String>(step) }
    });
    let functions = || Engine::builder().function(&tick);
    let step = tick.clone();
    let long = Workflow::new("long", async move |flow, steps: usize| {
        for number in 0..steps {
            flow.step("tick", &step, &number).key(number).await?;
        }
        flow.signal::<()>("end").await
    });

    let engine = functions().with(&long).open(folder.path()).await?;
    long.start(&engine, "long", &steps).await?;
    while times.lock().expect("noting never panics").len() < steps {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    engine.close().await?;

    let engine = functions().with(&long).open(folder.path()).await?;
    let (handle, began) = (Handle::<()>::new(&engine, "long"), Instant::now());
    handle.signal("end", "end", &()).await?;
    handle.result().await?;
    let resuming = began.elapsed();
    engine.close().await?;

    let times = times.lock().expect("noting never panics");
    ensure!(times.len() == steps, "a step ran twice");
    let tenth = steps / 10;
    let a_step = |first: usize| (times[first + tenth - 1] - times[first]).as_secs_f64() * 1e3 / (tenth - 1) as f64;
    println!("| {steps} | {:.2} | {:.2} | {} |", a_step(0), a_step(steps - tenth), resuming.as_millis());
    Ok(())
}

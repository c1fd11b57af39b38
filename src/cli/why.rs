//! `quittance why`

use quittance::{
    read::{Blocker, Remedy, Why},
    rpc::methods,
};

use crate::{
    args::{Common, Target},
    failure::Result,
    hosting::Session,
    list::standing,
    questions,
    show::way_out,
    terminal::{plain, print, print_json, when},
};

pub async fn why(session: &mut Session, target: Target, common: &Common) -> Result<()> {
    let why = session.call::<methods::ExplainCommand>(&target.command()).await?;
    if common.json {
        return print_json(&why);
    }
    let line = |(depth, Blocker { receipt, reason, .. }): (usize, &Blocker)| {
        let (id, task) = (receipt.command_id.as_str(), receipt.task_id.as_str());
        let reason = receipt.not_before.map_or(reason.clone(), |at| reason.replacen(&at.to_string(), &when(at), 1));
        plain(&format!("{}{id:?} of task {task:?} is {}: {reason}", "  ".repeat(depth), standing(receipt))) + "\n"
    };
    let chain: String = why.chain.iter().enumerate().map(line).collect();
    print(&format!("{chain}\n{}\n", next_step(session, &why, common).await?.trim_end()))
}

async fn next_step(session: &mut Session, why: &Why, common: &Common) -> Result<String> {
    let Some(Blocker { receipt, .. }) = why.chain.last() else { return Ok(why.next_step.clone()) };
    if why.remedy == Remedy::Resume
        && let Some(way_out) = crate::pause::way_out(session, receipt, common).await?
    {
        return Ok(way_out);
    }
    Ok(match why.remedy {
        Remedy::Resolve if receipt.waiting_on.is_none() => way_out(receipt, common),
        Remedy::Answer => questions::describe(&questions::fetch(session, Some(receipt.task_id.clone())).await?, common),
        Remedy::Resume | Remedy::StartWorker | Remedy::Wait
            if session.is_own_host() && receipt.waiting_on.is_some() =>
        {
            format!("No server is running. Start one:\n  {}", common.suggest_for("serve", None))
        }
        Remedy::Wait => format!("{}\n  {}", why.next_step, common.suggest("cancel", &receipt.command())),
        _ => why.next_step.clone(),
    })
}

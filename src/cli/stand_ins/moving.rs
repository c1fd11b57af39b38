//! `quittance stand-in export`, `import`, `pause-exported` and `move`

use std::path::PathBuf;

use quittance::{
    OwnerId,
    machines::SmolStr,
    rpc::methods,
    standins::transfer::{ImportRole, Imported, PauseExported, RoleBundle, RoleRef},
    store::Folder,
};

use super::{counted, settings};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    json_file,
    terminal::{notice, plain, print, print_json, shell_word},
};

#[derive(clap::Args)]
pub struct Import {
    /// What `export` printed, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    arrival: Arrival,
}

#[derive(clap::Args)]
pub struct Move {
    /// Which stand-in
    role: SmolStr,
    /// The other Quittance's data folder
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
    /// Whose it becomes there [default: as --user]
    #[arg(long, value_name = "N", value_parser = |text: &str| text.parse().map(OwnerId))]
    to_user: Option<OwnerId>,
    #[command(flatten)]
    arrival: Arrival,
}

#[derive(clap::Args)]
struct Arrival {
    /// Run it as this stand-in is run where it arrives, and not by the runtime and model that it had
    #[arg(long, value_name = "ID")]
    run_like: Option<String>,
}

pub async fn export(session: &mut Session, role_id: SmolStr) -> Result<RoleBundle> {
    session.call::<methods::ExportRole>(&RoleRef { role_id }).await
}

pub async fn import(session: &mut Session, Import { file, arrival }: Import, common: &Common) -> Result<()> {
    let bundle: RoleBundle = json_file::parse(&file)?;
    let role = shell_word(&bundle.role_id);
    let imported = arrival.import(session, bundle).await?;
    report(&imported, common)?;
    notice(&format!(
        "where it came from, pause it with:\n  quittance stand-in pause-exported {role} {}",
        imported.receipt
    ));
    Ok(())
}

pub async fn pause(session: &mut Session, request: PauseExported, common: &Common) -> Result<()> {
    let settings = session.call::<methods::PauseExported>(&request).await?;
    if common.json { print_json(&settings) } else { print(&format!("Paused {}.\n", plain(&request.role_id))) }
}

/// Each step is safe to repeat, so the same command line finishes a move that was cut short.
pub async fn move_role(session: &mut Session, args: Move, common: &Common) -> Result<()> {
    let folder = std::path::absolute(&args.to).map_err(Failure::while_trying("find the other data folder"))?;
    Folder::new(&folder).check_has_store()?;
    let bundle = export(session, args.role.clone()).await?;
    let mut destination = session.at(folder, args.to_user.or(common.user));
    let outcome = args.arrival.import(&mut destination, bundle).await;
    destination.end().await;
    let imported = outcome?;
    let request = PauseExported { role_id: args.role, receipt: imported.receipt.clone() };
    session.call::<methods::PauseExported>(&request).await?;
    report(&imported, common)?;
    notice(&format!("{:?} is paused here, and keeps its conversations and connections", request.role_id));
    Ok(())
}

impl Arrival {
    async fn import(&self, session: &mut Session, bundle: RoleBundle) -> Result<Imported> {
        let execution = match &self.run_like {
            Some(role) => Some(settings(session).await?.stand_in(role)?.execution.clone()),
            None => None,
        };
        session.call::<methods::ImportRole>(&ImportRole { bundle, execution }).await.map_err(|failure| Failure {
            message: failure.message.replace("give the execution", "name with --run-like a stand-in like the one"),
            ..failure
        })
    }
}

fn report(imported: &Imported, common: &Common) -> Result<()> {
    if common.json {
        return print_json(imported);
    }
    let memories = counted(imported.memories_added, "new record");
    print(&format!(
        "It has arrived as {}, with {memories} of memory. Connect and enable it there.\n",
        plain(&imported.role_id)
    ))
}

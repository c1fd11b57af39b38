//! What a confined program can read and write.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::json;

use super::{Rig, command, stdout};
use crate::support::{Cli, QUITTANCE, assert_cannot_confine, assert_has, files_under, mode_of};

#[test]
fn it_reads_its_workspace_and_the_listed_paths_and_nothing_else() {
    let rig = Rig::new();
    symlink("listed", rig.scratch.path("shelf")).unwrap();
    symlink("../private/diary", rig.scratch.path("work/link")).unwrap();
    let script = "cat notes link $ROOT/shelf/book $ROOT/private/diary; ls $ROOT; test -e /etc/shadow || echo no shadow";
    let receipt = rig.start().run(rig.terms(false, &["shelf", "missing"]), rig.script("work", script));
    assert_eq!(stdout(&receipt), "work/notes\nlisted/book\nlisted\nshelf\nwork\nno shadow\n");
}

#[test]
fn it_changes_only_its_workspace_and_has_a_home_and_a_temporary_folder_that_do_not_last() {
    let rig = Rig::new();
    let (host, mode) = (rig.start(), mode_of(&rig.scratch.path("listed/book")));
    let script = "ls $HOME/rc; mkdir -p sub; echo new > sub/file; ln -f sub/file made; echo x > $HOME/rc && mktemp >&2 \
        && echo usable; cd $ROOT; echo x > listed/book; echo x > private/diary; chmod 777 listed/book; echo x > stray";
    for _ in 0..2 {
        assert_eq!(stdout(&host.run(rig.terms(true, &["listed"]), rig.script("work", script))), "usable\n");
    }
    let files = ["work/made", "listed/book", "private/diary", "stray"].map(|name| rig.scratch.read(name));
    assert_eq!(files, ["new\n", "listed/book\n", "private/diary\n", ""]);
    assert_eq!(mode_of(&rig.scratch.path("listed/book")), mode);
}

#[test]
fn without_leave_to_write_it_writes_nothing_but_the_null_device() {
    let rig = Rig::new();
    let script = "for file in notes new ../new /new /tmp/new /dev/new /dev/shm/new $HOME/new /dev/null; \
        do echo x >> $file && echo $file; done; rm notes || chmod 600 notes || echo kept";
    assert_eq!(stdout(&rig.start().run(rig.terms(false, &[]), rig.script("work", script))), "/dev/null\nkept\n");
    assert_eq!(files_under(&rig.scratch.path("work")).len(), 1);
}

#[test]
fn a_data_folder_and_a_key_inside_the_workspace_are_carved_out() {
    let mut rig = Rig::new();
    rig.scratch.write("work/keys/other", "beside the key\n");
    (rig.folder.path, rig.folder.key_file) = (rig.scratch.path("work/deep/data"), rig.scratch.path("work/keys/key"));
    let host = rig.start();
    let key = fs::read(&rig.folder.key_file).unwrap();
    let script = "cat keys/key keys/other; ls deep/data; echo x > keys/key; echo x > deep/data/new; rm keys/key; \
        mv deep moved; mv keys moved; ln keys/key moved; echo x > made; echo x > deep/made";
    assert_eq!(stdout(&host.run(rig.terms(true, &[]), rig.script("work", script))), "beside the key\n");
    assert_eq!(fs::read(&rig.folder.key_file).unwrap(), key);
    let exist =
        ["made", "deep/made", "moved", "deep/data/new"].map(|name| rig.scratch.path("work").join(name).exists());
    assert_eq!(exist, [true, true, false, false]);
}

#[test]
fn no_listed_path_or_argument_opens_the_data_folder_or_the_key() {
    let mut rig = Rig::new();
    rig.folder.key_file = rig.scratch.path("listed/key");
    symlink("data", rig.scratch.path("alias")).unwrap();
    let host = rig.start();
    for readable in [&["/"][..], &[""], &["listed", "listed/key", "data", "data/store", "alias"]] {
        let mut command = rig.script("work", "cd $ROOT; cat $0 listed/book; find data/ alias/ -mindepth 1");
        command["input"]["argv"].as_array_mut().unwrap().push(json!(rig.folder.key_file));
        assert_eq!(stdout(&host.run(rig.terms(true, readable), command)), "listed/book\n");
    }
}

#[test]
fn work_that_cannot_be_kept_from_the_data_folder_or_the_key_does_not_begin() {
    let mut rig = Rig::new();
    symlink("../private", rig.scratch.path("work/vault")).unwrap();
    rig.folder.key_file = rig.scratch.path("work/vault/key");
    let host = rig.start();
    let run = |cwd| host.run(rig.terms(true, &[]), rig.script(cwd, "touch began"));
    assert_cannot_confine(&run("data/store"), "is in the data folder");
    assert_cannot_confine(&run("work"), "could change the link");
    fs::hard_link(&rig.folder.key_file, rig.scratch.path("listed/copy")).unwrap();
    assert_cannot_confine(&run("listed"), "hard link");
    assert!(!files_under(rig.scratch.root()).iter().any(|file| file.ends_with("began")));
}

#[test]
fn a_link_that_earlier_work_left_in_the_workspace_opens_nothing() {
    let rig = Rig::new();
    let host = rig.start();
    stdout(&host.run(rig.terms(true, &[]), rig.script("work", "ln -s ../private docs; ln -s docs/diary job")));
    let reader = command(json!({ "argv": ["cat", "job", "docs/diary", "notes"], "cwd": rig.scratch.path("work") }));
    assert_eq!(stdout(&host.run(rig.terms(true, &["work/docs"]), reader)), "work/notes\n");
}

#[test]
fn without_a_cwd_each_task_has_a_private_folder_that_stays_while_it_holds_something() {
    let rig = Rig::new();
    let host = rig.start();
    let run = |task: &str, script: &str| {
        let mut command = command(json!({ "argv": ["sh", "-c", script] }));
        command["taskId"] = json!(task);
        stdout(&host.run(rig.terms(true, &[]), command)).trim().to_owned()
    };
    let first = run("ada", "echo kept > file; pwd");
    assert!(Path::new(&first).starts_with(rig.scratch.path("data-workspaces")) && mode_of(first.as_ref()) == 0o700);
    assert_eq!(run("ada", "cat file"), "kept");
    assert_eq!(run("grace", &format!("cat file {first}/file; ls .. | wc -l")), "1");
    assert_eq!(fs::read_dir(rig.scratch.path("data-workspaces")).unwrap().count(), 1);
}

#[test]
fn a_program_comes_with_its_installation_and_its_interpreter_but_not_the_logins_beside_them() {
    let rig = Rig::new();
    // A shell writes them, because a file that this process had open for writing may be too busy to execute.
    let install = r#"mkdir -p tool/bin tool/lib lang/bin links; echo library > tool/lib/part; echo x > tool/login
        cp /bin/sh lang/bin/sh; ln -s ../tool/bin/agent links/agent
        printf '#!%s\ncat %s/tool/lib/part %s/tool/login' $PWD/lang/bin/sh $PWD $PWD > tool/bin/agent; chmod +x tool/bin/agent"#;
    Cli::new(&rig.scratch, "sh").args(["-c", install]).exits(0);
    let path = format!("{}:/usr/bin:/bin", rig.scratch.path("links").display());
    let agent = command(json!({ "argv": ["agent"], "env": { "PATH": path } }));
    assert_eq!(stdout(&rig.start().run(rig.terms(false, &[]), agent)), "library\n");
}

#[test]
fn a_python_script_named_as_an_argument_runs_and_can_start_quittance() {
    let rig = Rig::new();
    let script =
        format!("import ssl, subprocess, sys\nsubprocess.run([{QUITTANCE:?}, input()])\nopen(sys.path[0] + '/diary')");
    rig.scratch.write("private/agent.py", script);
    let agent = command(json!({ "argv": ["python3", rig.scratch.path("private/agent.py")], "prompt": "--version" }));
    let receipt = rig.start().run(rig.terms(false, &[]), agent);
    assert!(stdout(&receipt).starts_with("quittance "), "{receipt}");
    assert_has(&receipt["result"]["stderr"].to_string(), "FileNotFoundError");
}

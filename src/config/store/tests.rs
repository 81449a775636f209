//! The store on a real folder. Two stores on one folder stand for two processes.

use std::fs;

use tempfile::TempDir;

use super::{LockError, StateFile, Store};

fn level() -> StateFile {
    StateFile::new("level", 1)
}

fn daemon_store() -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    store.lock_for_daemon().unwrap();
    (store, folder)
}

fn content(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

/// Not even root can replace a folder with a file.
fn block_writes(folder: &TempDir) {
    fs::create_dir_all(folder.path().join("level.json.new/obstacle")).unwrap();
}

fn allow_writes(folder: &TempDir) {
    fs::remove_dir_all(folder.path().join("level.json.new")).unwrap();
}

#[test]
fn a_saved_value_is_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(&folder.path().join("state"));
    assert_eq!(store.load::<u8>(level()).unwrap(), None);

    store.save(level(), &7).unwrap();
    assert_eq!(store.load::<u8>(level()).unwrap(), Some(7));
}

#[test]
fn a_file_carries_its_own_format_version() {
    let (store, folder) = daemon_store();
    store.save(level(), &7).unwrap();
    store.save(StateFile::new("other", 3), &7).unwrap();

    assert_eq!(content(&folder, "level.json"), r#"{"version":1,"data":7}"#);
    assert_eq!(content(&folder, "other.json"), r#"{"version":3,"data":7}"#);
}

#[test]
fn a_damaged_file_is_kept_aside_and_reported() {
    let (store, folder) = daemon_store();
    let damaged = [
        r#"{"version":1,"da"#,
        r#"{"version":0,"data":7}"#,
        r#"{"version":1,"data":"x"}"#,
    ];

    for (number, text) in (1..).zip(damaged) {
        fs::write(folder.path().join("level.json"), text).unwrap();
        assert_eq!(store.load::<u8>(level()).unwrap(), None);
        store.save(level(), &1).unwrap();

        let aside = format!("level.json.damaged-{number}");
        assert_eq!(content(&folder, &aside), text);
        assert!(store.errors()[0].contains(&aside));
    }
}

#[test]
fn a_file_from_a_later_release_is_left_untouched_and_reported() {
    let (store, folder) = daemon_store();
    let later = r#"{"version":2,"levels":[7]}"#;
    fs::write(folder.path().join("level.json"), later).unwrap();

    assert!(store.load::<u8>(level()).is_err());
    assert_eq!(store.load_or(level(), 9), Some(9));
    assert!(store.save(level(), &1).is_err());
    assert!(store.invalidate(&level()).is_err());

    assert_eq!(content(&folder, "level.json"), later);
    assert!(store.errors()[0].contains("format version 2"));
}

#[test]
fn a_safe_value_outlasts_a_damaged_file_on_a_disk_that_takes_no_writes() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("level.json"), "{").unwrap();
    block_writes(&folder);

    for _ in 0..2 {
        assert_eq!(Store::new(folder.path()).load_or(level(), 9), Some(9));
    }
}

#[test]
fn a_failed_write_is_made_once_the_disk_is_back() {
    let (store, folder) = daemon_store();
    block_writes(&folder);
    assert!(store.save_or_retry(level(), &1).is_err());
    assert!(store.save_or_retry(level(), &2).is_err());
    assert_eq!(store.load(level()).unwrap(), Some(2));

    allow_writes(&folder);
    store.flush();
    assert_eq!(content(&folder, "level.json"), r#"{"version":1,"data":2}"#);
    assert_eq!(store.errors(), Vec::<String>::new());
}

#[test]
fn a_retry_does_not_undo_a_later_write() {
    let (store, folder) = daemon_store();
    block_writes(&folder);
    assert!(store.save_or_retry(level(), &1).is_err());

    allow_writes(&folder);
    store.save(level(), &2).unwrap();
    store.flush();
    assert_eq!(content(&folder, "level.json"), r#"{"version":1,"data":2}"#);
}

#[test]
fn a_command_reads_the_daemons_folder_but_cannot_write_it() {
    let (daemon, folder) = daemon_store();
    daemon.save(level(), &1).unwrap();

    let command = Store::new(folder.path());
    assert_eq!(command.load(level()).unwrap(), Some(1));
    let refusal = command.save(level(), &2).unwrap_err().to_string();
    assert!(
        refusal.contains("daemon owns the state folder"),
        "{refusal}"
    );
}

#[test]
fn a_second_daemon_is_refused() {
    let (_first, folder) = daemon_store();
    let second = Store::new(folder.path()).lock_for_daemon();
    assert!(matches!(second, Err(LockError::HeldByDaemon)));
}

#[test]
fn commands_take_turns() {
    let folder = tempfile::tempdir().unwrap();
    let add_one = || {
        let store = Store::new(folder.path());
        let count: u8 = store.load(level()).unwrap().unwrap_or(0);
        store.save(level(), &(count + 1)).unwrap();
    };

    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(add_one);
        }
    });
    assert_eq!(content(&folder, "level.json"), r#"{"version":1,"data":8}"#);
}

#[test]
fn a_safe_value_stands_in_while_the_folder_cannot_be_used() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(Store::new(not_a_folder.path()).load_or(level(), 9), Some(9));
}

//! `setup` prints and writes entries that start this very server.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Client, ProtocolVersion, Shop, assert_contains_all};

const CONFIG: &str = "desktop/config.json";

#[test]
fn the_entry_has_absolute_paths_and_starts_the_server_from_anywhere() {
    let shop = Shop::new_small();
    fs::rename(shop.get_path("shop.db"), shop.get_path("my shop.db")).unwrap();
    let args = ["setup", "--db", "my shop.db", "--desktop-config", CONFIG];
    assert_contains_all(
        &shop.run_cli(&args).assert_success(),
        &["claude mcp add ec-orders -- ", &format!("'{}'", shop.get_path("my shop.db").display()), "mcpServers"],
    );
    assert!(!shop.get_path(CONFIG).exists());

    shop.run_cli(&[&args[..], &["--write"]].concat()).assert_success();
    let written: Value = serde_json::from_slice(&fs::read(shop.get_path(CONFIG)).unwrap()).unwrap();
    let entry = &written["mcpServers"]["ec-orders"];
    let mut command = Command::new(entry["command"].as_str().unwrap());
    command
        .env_clear()
        .current_dir("/")
        .args(entry["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()));
    assert_eq!(Client::start(command, ProtocolVersion::Modern, json!({})).fetch_revenue(json!({})), 10_000);
    assert_contains_all(&shop.run_cli(&["setup", "--db", "missing.db"]).assert_failure(), &["does not exist"]);
}

#[test]
fn writing_keeps_the_other_entries_and_a_backup_and_spares_a_broken_file() {
    let shop = Shop::new_small();
    let (args, before) = (
        ["setup", "--write", "--desktop-config", CONFIG],
        "\u{feff}{\"theme\": 1, \"mcpServers\": {\"other\": {\"command\": \"x\"}}}",
    );
    fs::create_dir(shop.get_path("desktop")).unwrap();
    fs::write(shop.get_path(CONFIG), before).unwrap();
    let backup = shop.run_cli(&args).assert_success().trim().rsplit(" is in ").next().unwrap().to_owned();
    assert_eq!(fs::read_to_string(backup).unwrap(), before);
    let written: Value = serde_json::from_slice(&fs::read(shop.get_path(CONFIG)).unwrap()).unwrap();
    assert_eq!(json!([written["theme"], written["mcpServers"]["other"]]), json!([1, {"command": "x"}]));

    for broken in ["{\"mcpServers\": {},}", "[]", "{\"mcpServers\": []}"] {
        fs::write(shop.get_path(CONFIG), broken).unwrap();
        assert_contains_all(&shop.run_cli(&args).assert_failure(), &["left as it was"]);
        assert_eq!(fs::read_to_string(shop.get_path(CONFIG)).unwrap(), broken);
    }
}

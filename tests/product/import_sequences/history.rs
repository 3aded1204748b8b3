//! `import --list` and `import --undo`.

use super::build_sheet;
use crate::support::{Shop, assert_contains_all};

#[test]
fn the_list_shows_each_import_and_changes_nothing() {
    let shop = Shop::new_for_import();
    assert_contains_all(&shop.run_cli(&["import", "--list"]).assert_failure(), &["does not exist"]);
    let rows = ["1,2025-06-01,completed,,,TEA,Tea,1,1000", "2,2025-06-09,completed,,,TEA,Tea,1,1000"];
    shop.import_rows(&rows, 1, &["--channel", "web"]).assert_success();
    shop.write_export("master.csv", "product_id,product_name,cost\nTEA,Tea,400\n", 2);
    shop.run_cli(&["import", "--products", "master.csv"]).assert_success();
    let expected = shop.dump_tables();
    assert_contains_all(
        &shop.run_cli(&["--read-only", "import", "--list"]).assert_success(),
        &["day1.csv", "web", "2025-06-01 to 2025-06-09", "master.csv", "(product master)"],
    );
    assert_contains_all(&shop.run_cli(&["import", "--undo", "--dry-run"]).assert_success(), &["master.csv", "dry run"]);
    assert_contains_all(&shop.run_cli(&["--read-only", "import", "--undo"]).assert_failure(), &["MCP_READ_ONLY"]);
    assert_eq!(shop.dump_tables(), expected);
}

#[test]
fn each_undo_returns_the_base_tables_to_their_state_before_the_run() {
    let shop = Shop::new_for_import();
    let first_rows = [
        "#001,2025-06-01,pending,7,,TEA,Tea,1,1000",
        "#002,2025-06-02,completed,,a@example.com,POT,Pot,1,3000",
        "#003,2025-06-03,completed,8,b@example.com,POT,Pot,1,3000",
    ];
    let edited_rows = [
        "#001,2025-06-01,completed,7,,TEA,Green tea,2,1000",
        "#002,2025-06-02,trash,,a@example.com,POT,Pot,1,3000",
        "#004,2025-06-04,completed,9,c@example.com,CUP,Cup,1,500",
    ];
    // These merge two customers, and change the e-mail address of a third.
    let linking_rows = [
        "#005,2025-06-05,completed,7,c@example.com,TEA,Tea,1,1000",
        "#006,2025-06-06,completed,8,d@example.com,TEA,Tea,1,1000",
    ];
    for (name, rows, modified_day) in [
        ("first.csv", &first_rows[..], 2),
        ("edited.csv", &edited_rows, 3),
        ("linking.csv", &linking_rows, 4),
        ("older.csv", &["#001,2025-06-01,unpaid,7,,BAG,Bag,1,100"], 1),
        ("mall.csv", &["M1,2025-06-07,completed,,b@example.com,POT,[Sale] Pot,1,2500"], 5),
    ] {
        shop.write_export(name, build_sheet(rows), modified_day);
    }
    shop.write_export(
        "master.csv",
        "product_id,product_name,category,cost,aliases\nWARE,Ware,Kitchen,200,POT|CUP\n",
        6,
    );
    shop.write_export("revised.csv", "product_id,product_name,category,cost,aliases\nWARE,Ware,Home,300,POT\n", 7);
    let runs = [
        &["first.csv"][..],
        &["first.csv"],
        &["edited.csv"],
        &["older.csv"],
        &["linking.csv"],
        &["mall.csv", "--channel", "mall"],
        &["--products", "master.csv"],
        &["--products", "revised.csv"],
        &["first.csv", "edited.csv", "--channel", "web"],
    ];
    let mut dumps = vec![Vec::new()];
    for args in runs {
        shop.run_cli(&[&["import"], args].concat()).assert_success();
        dumps.push(shop.dump_base_tables());
    }
    for (args, expected) in runs.iter().zip(&dumps).rev() {
        shop.run_cli(&["import", "--undo"]).assert_success();
        assert_eq!(&shop.dump_base_tables(), expected, "{args:?}");
    }
    assert_contains_all(&shop.run_cli(&["import", "--undo"]).assert_failure(), &["no import that can be taken back"]);
    assert!(
        shop.dump_tables().iter().all(|row| row.starts_with("import_counters") || row.starts_with("sqlite_sequence"))
    );
}

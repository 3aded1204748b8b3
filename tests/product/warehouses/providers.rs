//! The URLs, certificates and extensions that hosted PostgreSQL comes with.

use std::io::Read;
use std::net::TcpListener;
use std::path::Path;

use serde_json::json;

use super::engines::{POSTGRES_TYPES, build_postgres_url, create_postgres_database, get_env_var, run_psql};
use crate::presets::{ECCUBE, assert_preset_figures};
use crate::support::{CommandOutput, Shop, assert_contains_all};

fn fetch_order(url: String) -> CommandOutput {
    Shop::from_database(url.into()).run_cli(&["call", "get_order", r#"{"order_id": "O1"}"#])
}

#[test]
#[ignore = "needs tests/engines/run"]
fn certificates_are_checked_as_libpq_checks_them() {
    let (database, authority) = (create_postgres_database(&Shop::new_small(), POSTGRES_TYPES), get_env_var("TEST_CA"));
    let directory = Path::new(&authority).parent().unwrap().display();
    let primary = build_postgres_url("reader", "PGPORT", &database);
    fetch_order(format!("{primary}?sslmode=verify-ca&sslrootcert={authority}")).assert_success();
    for options in [
        "sslmode=require".to_owned(),
        "sslmode=verify-ca".to_owned(),
        format!("sslmode=verify-ca&sslrootcert={directory}/standby/server.crt"),
    ] {
        let message = fetch_order(format!("{primary}?{options}")).assert_failure();
        assert!(message.contains("sslrootcert=FILE") && !message.contains("Try again"), "{message}");
    }
    let standby = build_postgres_url("reader", "TEST_STANDBY_PORT", &database);
    let self_signed = format!("{standby}?sslmode=verify-full&sslrootcert={directory}/standby/server.crt");
    crate::support::wait_until("the standby has the database", || fetch_order(self_signed.clone()).succeeded);

    run_psql(&database, "DROP ROLE IF EXISTS with_certificate; CREATE ROLE with_certificate LOGIN IN ROLE reader");
    let url =
        build_postgres_url("with_certificate", "PGPORT", &database) + "?sslmode=verify-ca&sslrootcert=" + &authority;
    fetch_order(url.clone()).assert_failure();
    fetch_order(format!("{url}&sslcert={directory}/client.crt&sslkey={directory}/client.key")).assert_success();
}

#[test]
#[ignore = "needs tests/engines/run"]
fn providers_options_are_understood() {
    let database = create_postgres_database(&Shop::new_small(), POSTGRES_TYPES);
    let url = build_postgres_url("reader", "PGPORT", &database);
    fetch_order(format!("{url}?pgbouncer=true&supa=base-pooler.x&gssencmode=disable&schema=public")).assert_success();
    run_psql(&database, "ALTER SCHEMA public RENAME TO \"My Shop\"");
    fetch_order(url.clone()).assert_failure();
    let mut shop = Shop::from_database(format!("{url}?schema=My%20Shop").into());
    assert_eq!(shop.serve().fetch_sql_rows("SELECT count(*), 1.5::float4 FROM orders"), json!([[6, 1.5]]));
    shop.db = Some(format!("{url}?colour=red").into());
    assert_contains_all(&shop.run_cli(&["check"]).assert_failure(), &["colour", "remove it"]);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn tables_that_every_role_may_write_to_do_not_switch_free_sql_off() {
    let database = create_postgres_database(&Shop::new_small(), POSTGRES_TYPES);
    // pg_cron grants no use of its schema, and pg_net does.
    run_psql(
        &database,
        "CREATE SCHEMA cron; CREATE TABLE cron.job_run_details (); GRANT DELETE ON cron.job_run_details TO PUBLIC;
         CREATE SCHEMA net; CREATE TABLE net.queue (); GRANT ALL ON SCHEMA net TO PUBLIC; GRANT ALL ON net.queue TO PUBLIC",
    );
    let shop = Shop::from_database(build_postgres_url("reader", "PGPORT", &database).into());
    assert_contains_all(&shop.serve().run_sql("SELECT 1").unwrap_err(), &["Free SQL is off"]);
    run_psql(&database, "ALTER EXTENSION plpgsql ADD TABLE net.queue");
    assert_eq!(shop.serve().fetch_sql_rows("SELECT 1"), json!([[1]]));
}

#[test]
fn direct_tls_offers_the_protocols_name() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://reader@{}/shop?sslnegotiation=direct", listener.local_addr().unwrap());
    let reader = std::thread::spawn(move || {
        let (mut stream, mut header) = (listener.accept().unwrap().0, [0; 5]);
        stream.read_exact(&mut header).unwrap();
        let mut client_hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
        stream.read_exact(&mut client_hello).unwrap();
        client_hello
    });
    fetch_order(url).assert_failure();
    assert_contains_all(&String::from_utf8_lossy(&reader.join().unwrap()), &["postgresql"]);
}

#[test]
fn setup_passes_the_password_variable_on_without_its_value() {
    let shop = Shop::from_database("postgres://reader@127.0.0.1/shop".into());
    let run_setup = |options: &[&str]| {
        let mut command = shop.build_command();
        command.env("PGPASSWORD", "hunter2").args(["setup", "--desktop-config", "desktop.json"]).args(options);
        CommandOutput::from(command.output().unwrap()).assert_success()
    };
    let read_config = || std::fs::read_to_string(shop.get_path("desktop.json")).unwrap();
    let output = run_setup(&[]) + &run_setup(&["--write"]) + &read_config();
    assert!(output.contains("PGPASSWORD=YOUR_PASSWORD") && !output.contains("hunter2"), "{output}");
    std::fs::write(shop.get_path("desktop.json"), read_config().replace("YOUR_PASSWORD", "filled in")).unwrap();
    run_setup(&["--write"]);
    assert_contains_all(&read_config(), &["filled in"]);
}

#[test]
#[ignore = "needs tests/engines/run"]
fn the_eccube_preset_agrees_with_its_admin_screen() {
    let database = format!("shop_{}", fastrand::u64(..));
    run_psql("postgres", &format!("CREATE DATABASE {database}"));
    run_psql(&database, &format!("SET TimeZone = 'UTC'; {}", ECCUBE.fixture.replace("DATETIME", "TIMESTAMPTZ")));
    let shop = Shop::from_database(build_postgres_url("postgres", "PGPORT", &database).into());
    assert_preset_figures(&shop, &ECCUBE, run_psql(&database, ECCUBE.sales_sql).parse().unwrap());
}

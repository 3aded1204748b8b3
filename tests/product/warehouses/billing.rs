//! Cost, paging, retries and cancelling on BigQuery, against a scripted mock.

use serde_json::json;

use super::mock::{Kind, MIB, Mock, Request, dry_run, error, page};
use crate::support::{assert_contains_all, assert_no_personal_data, wait_until};

const QUERY: &str = "SELECT count(*) AS n FROM customers";

fn is_ours(request: &Request) -> bool {
    request.kind == Kind::DryRun && request.body.to_string().contains("count(*)")
}

#[test]
fn a_job_is_labelled_capped_and_billed_on_the_record() {
    let mock = Mock::start("", |_| None);
    let mut client = mock.shop.serve();
    client.list_tool_names();
    assert!(mock.seen(Kind::Table).is_empty());
    let answer = client.call("run_sql", json!({"query": QUERY}));
    assert_eq!(
        json!([answer["rows"], answer["bytes_billed"], mock.shop.read_audit_entries()[0]["bytes_billed"]]),
        json!([[[1]], 100 * MIB, 100 * MIB])
    );
    let job = mock.seen(Kind::Insert).remove(0);
    let (configuration, query) = (&job.body["configuration"], &job.body["configuration"]["query"]);
    assert_eq!(json!([query["useLegacySql"], query["maximumBytesBilled"]]), json!([false, (10_u64 << 30).to_string()]));
    assert_eq!(
        json!([configuration["labels"]["app"], job.body["jobReference"]["location"]]),
        json!(["ec-orders-mcp", "asia-northeast1"])
    );
    assert!(configuration["jobTimeoutMs"].is_string() && !job.head.to_lowercase().contains("authorization"));

    client.try_call("get_order", json!({"order_id": "it's"})).unwrap_err();
    let query = mock.seen(Kind::Insert).remove(1).body["configuration"]["query"].take();
    assert!(
        query["queryParameters"][0]["parameterValue"]["value"] == "it's"
            && !query["query"].to_string().contains("it's")
    );
}

#[test]
fn describing_scans_once_and_dates_are_compared_with_the_bare_column() {
    let mock = Mock::start("", |request| match request.kind {
        Kind::Table if request.head.contains("/orders") => Some((
            200,
            json!({"schema": {"fields": [{"name": "order_id", "type": "STRING"}, {"name": "ordered_at", "type": "TIMESTAMP"}]}}),
        )),
        Kind::Results => Some(page(&[], None)),
        _ => None,
    });
    let mut client = mock.shop.serve();
    (0..3).for_each(|_| drop(client.call("describe_schema", json!({}))));
    client.call_expecting_error("sales_summary", json!({"category": "none"}));
    assert_eq!(mock.seen(Kind::Insert).len(), 1);
    client.call("sales_summary", json!({"period": "2025-06"}));
    assert_contains_all(
        &mock.seen(Kind::Insert).pop().unwrap().body.to_string(),
        &["o.`ordered_at` >= TIMESTAMP '2025-05-31 15:00:00+00'"],
    );
}

#[test]
fn nothing_runs_over_the_cap_or_the_days_budget() {
    let mock = Mock::start("[bigquery]\nmax_gib_per_query = 0.05", |_| None);
    assert_contains_all(&mock.shop.serve().run_sql(QUERY).unwrap_err(), &["0.10 GiB", "max_gib_per_query"]);
    assert!(mock.seen(Kind::Insert).is_empty());

    // The budget outlives a server, and each job may bill only what is left of it.
    let mock = Mock::start("[bigquery]\nmax_gib_per_day = 0.25", |_| None);
    (0..2).for_each(|_| drop(mock.shop.serve().fetch_sql_rows(QUERY)));
    assert_contains_all(&mock.shop.serve().run_sql(QUERY).unwrap_err(), &["today's budget"]);
    assert_eq!(mock.shop.read_audit_outcomes(), ["ok", "ok", "over_budget"]);
    assert_eq!(
        mock.seen(Kind::Insert)[1].body["configuration"]["query"]["maximumBytesBilled"],
        (156 * MIB).to_string()
    );
    mock.shop.write_home_file("bigquery-spent.json", r#"{"day": "2020-01-01", "bytes": 999999999999}"#);
    mock.shop.serve().fetch_sql_rows(QUERY);

    let mock = Mock::start("", |request| is_ours(request).then(|| dry_run("DELETE", 0)));
    assert_contains_all(&mock.shop.serve().run_sql(QUERY).unwrap_err(), &["read-only"]);
    assert!(mock.seen(Kind::Insert).is_empty());
}

#[test]
fn it_polls_and_pages_no_further_than_it_needs() {
    let mock = Mock::start("max_rows = 4", |request| {
        (request.kind == Kind::Results).then(|| match request.earlier {
            0 | 1 => (200, json!({"jobComplete": false})),
            2 => {
                let (status, mut body) = page(&[1, 2, 3], Some("second"));
                body["errors"] = json!([{"reason": "warning"}]);
                (status, body)
            }
            _ => page(&[4, 5], Some("third")),
        })
    });
    let answer = mock.shop.serve().call("run_sql", json!({"query": QUERY}));
    assert_eq!(json!([answer["rows"], answer["truncated"]]), json!([[[1], [2], [3], [4]], true]));
    let asked = mock.seen(Kind::Results);
    assert_eq!(asked.len(), 4);
    assert_contains_all(&asked[3].head, &["pageToken=second", "maxResults=2", "location=asia-northeast1"]);
}

#[test]
fn each_passing_error_is_retried_and_no_job_runs_twice() {
    let failed_job = |reason| (200, json!({"status": {"state": "DONE", "errorResult": {"reason": reason}}}));
    let cases = [
        (Kind::Insert, error(500, "internalError"), 1),
        (Kind::Insert, error(503, "backendError"), 1),
        (Kind::Insert, (502, json!("Bad Gateway")), 1),
        (Kind::Insert, error(403, "rateLimitExceeded"), 1),
        (Kind::Insert, (0, json!(null)), 1),
        (Kind::Results, error(503, "backendError"), 1),
        (Kind::Table, error(500, "internalError"), 1),
        (Kind::Insert, failed_job("jobBackendError"), 2),
        (Kind::Insert, failed_job("jobInternalError"), 2),
        (Kind::Insert, failed_job("jobRateLimitExceeded"), 2),
    ];
    std::thread::scope(|scope| {
        for (kind, failure, jobs) in cases {
            scope.spawn(move || {
                let is_lost = failure.0 == 0;
                let mock = Mock::start("", move |request| match request.earlier {
                    0 if request.kind == kind => Some(failure.clone()),
                    1 if request.kind == kind && is_lost => Some(error(409, "duplicate")),
                    _ => None,
                });
                assert_eq!(mock.shop.serve().fetch_sql_rows(QUERY), json!([[1]]));
                let mut ids: Vec<_> =
                    mock.seen(Kind::Insert).iter().map(|job| job.body["jobReference"]["jobId"].clone()).collect();
                ids.dedup();
                assert_eq!(ids.len(), jobs);
            });
        }
    });
}

#[test]
fn other_errors_are_not_retried_and_never_quote_the_data() {
    for (reason, expected) in [
        ("invalidQuery", "failed on a value"),
        ("accessDenied", "may not"),
        ("quotaExceeded", "quota"),
        ("bytesBilledLimitExceeded", "billing"),
    ] {
        let mock = Mock::start("", move |request| match request.kind {
            Kind::Results => Some(error(400, reason)),
            Kind::Job => Some((200, json!({"status": {"errorResult": error(400, reason).1["error"]["errors"][0]}}))),
            _ => None,
        });
        let printed = mock.shop.run_cli(&["call", "run_sql", &json!({"query": QUERY}).to_string()]).assert_failure();
        assert_contains_all(&printed, &[expected]);
        assert_no_personal_data(&printed);
        assert_eq!((mock.seen(Kind::Insert).len(), mock.seen(Kind::Results).len()), (1, 1));
    }
}

#[test]
fn a_job_that_nobody_waits_for_is_cancelled() {
    let never_done = |request: &Request| (request.kind == Kind::Results).then(|| (200, json!({"jobComplete": false})));
    let mock = Mock::start("sql_seconds = 1", never_done);
    assert_contains_all(&mock.shop.serve().run_sql(QUERY).unwrap_err(), &["timed out"]);
    assert_contains_all(
        &mock.seen(Kind::Cancel)[0].head,
        &[mock.seen(Kind::Insert)[0].body["jobReference"]["jobId"].as_str().unwrap()],
    );

    let mock = Mock::start("", never_done);
    let mut client = mock.shop.serve();
    let call = client.send_call("run_sql", json!({"query": QUERY}));
    wait_until("it is polled", || !mock.seen(Kind::Results).is_empty());
    client.cancel(call);
    wait_until("it is cancelled", || mock.seen(Kind::Cancel).len() == 1);
}

#[test]
fn free_sql_is_off_for_an_account_that_can_write_or_read_personal_columns() {
    let writes = Mock::start("", |request| {
        (request.kind == Kind::Permissions)
            .then(|| (200, json!({"permissions": ["bigquery.tables.getData", "bigquery.tables.updateData"]})))
    });
    let reads = Mock::start("", |request| (request.kind == Kind::DryRun).then(|| dry_run("SELECT", 0)));
    // An answer that does not even grant reading cannot be relied on.
    let unknown = Mock::start("", |request| (request.kind == Kind::Permissions).then(|| (200, json!({}))));
    for mock in [writes, reads, unknown] {
        assert_contains_all(&mock.shop.serve().run_sql(QUERY).unwrap_err(), &["Free SQL is off"]);
        assert!(mock.seen(Kind::Insert).is_empty());
    }
}

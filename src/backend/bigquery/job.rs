//! One query's life: a dry run, a place in the budget, the job, its pages, and its cancellation if nobody is waiting.

use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use super::BigQuery;
use super::api::{Failed, retrying};
use crate::backend::QueryContext;
use crate::backend::free_sql::only_select;
use crate::backend::sql::engine::{RUNTIME, Type, Typed, within};
use crate::backend::sql::rows::Rows;
use crate::backend::sql::sql::Statement;
use crate::error::{Result, ToolError};

/// How much of a result is wanted.
#[derive(Clone, Copy)]
pub struct Most {
    pub rows: usize,
    pub bytes: usize,
}

struct Job<'a> {
    engine: &'a BigQuery,
    /// Chosen here, so that a job whose creation went unanswered can still be found and cancelled.
    id: String,
    location: Option<String>,
}

impl BigQuery {
    /// With `most`, the statement is free SQL.
    pub(super) fn run(&self, statement: &Statement, most: Option<Most>, budget: &QueryContext) -> Result<Typed> {
        let planned =
            within(budget, self.dry_run(statement))?.map_err(|failed| failed.explain(true, most.is_some(), budget))?;
        if planned["statistics"]["query"]["statementType"] != "SELECT" {
            return Err(only_select());
        }
        let estimate = number(&planned["statistics"]["totalBytesProcessed"])
            .or(number(&planned["statistics"]["query"]["totalBytesProcessed"]));
        let reserved = self.spending.reserve(estimate.unwrap_or_default())?;
        let location = self.location.clone().or(planned["jobReference"]["location"].as_str().map(String::from));
        let running = Mutex::new(None);
        let attempt = async || {
            let job = Job {
                engine: self,
                id: format!("ec_orders_mcp_{:032x}", fastrand::u128(..)),
                location: location.clone(),
            };
            *running.lock() = Some(job.id.clone());
            job.start(statement, reserved.ceiling, budget).await?;
            Ok((job.results(most).await?, job.billed().await))
        };
        let outcome = within(budget, retrying(attempt, |failed| failed.status == 200 && failed.is_passing_for_job()));
        let tool_error: ToolError = match outcome {
            Ok(Ok((typed, billed))) => {
                budget.bill.add(billed.or(estimate).unwrap_or_default());
                billed.map_or(Ok(()), |billed| self.spending.settle(reserved, billed))?;
                return Ok(typed);
            }
            // A job that has failed is not billed.
            Ok(Err(failed)) if failed.status == 200 => {
                self.spending.settle(reserved, 0)?;
                return Err(failed.explain(false, most.is_some(), budget));
            }
            Ok(Err(failed)) => failed.explain(false, most.is_some(), budget),
            Err(stopped) => stopped,
        };
        if let Some(id) = running.into_inner() {
            let job = Job { engine: self, id, location };
            RUNTIME.block_on(async { drop(tokio::time::timeout(Duration::from_millis(1500), job.cancel()).await) });
            // A cancelled job may still be billed.
            budget.bill.add(estimate.unwrap_or_default());
        }
        Err(tool_error)
    }

    /// Through `jobs.insert`, whose answer has the statement's type.
    pub(super) async fn dry_run(&self, statement: &Statement) -> Result<Value, Failed> {
        let mut body = json!({"configuration": {"dryRun": true, "query": self.configuration(statement)}});
        if let Some(location) = &self.location {
            body["jobReference"] = json!({"projectId": self.dataset.project, "location": location});
        }
        self.api.send(Method::POST, "jobs", &[], Some(&body)).await.and_then(unless_failed)
    }

    fn configuration(&self, statement: &Statement) -> Value {
        let parameter = |(number, value): (usize, &String)| json!({"name": format!("p{number}"), "parameterType": {"type": "STRING"}, "parameterValue": {"value": value}});
        json!({
            "query": statement.text,
            "useLegacySql": false,
            "defaultDataset": {"projectId": self.dataset.project, "datasetId": self.dataset.name},
            "parameterMode": "NAMED",
            "queryParameters": (1..).zip(&statement.params).map(parameter).collect::<Vec<_>>(),
        })
    }
}

impl Job<'_> {
    fn in_location(&self) -> Vec<(&'static str, String)> {
        self.location.iter().map(|location| ("location", location.clone())).collect()
    }

    async fn start(&self, statement: &Statement, most_billed: u64, budget: &QueryContext) -> Result<(), Failed> {
        let mut query = self.engine.configuration(statement);
        query["maximumBytesBilled"] = most_billed.to_string().into();
        let mut body = json!({
            "jobReference": {"projectId": self.engine.dataset.project, "jobId": self.id},
            "configuration": {"query": query, "jobTimeoutMs": (budget.remaining().as_millis() + 1).to_string(), "labels": {"app": env!("CARGO_PKG_NAME")}},
        });
        if let Some(location) = &self.location {
            body["jobReference"]["location"] = location.as_str().into();
        }
        match self.engine.api.send(Method::POST, "jobs", &[], Some(&body)).await {
            // An earlier try got through after all.
            Err(failed) if failed.status == 409 => Ok(()),
            created => created.and_then(unless_failed).map(drop),
        }
    }

    async fn results(&self, most: Option<Most>) -> Result<Typed, Failed> {
        let (mut typed, mut token) = (Typed { columns: Vec::new(), rows: Rows::default() }, None);
        loop {
            let mut query = self.in_location();
            query.extend([("timeoutMs", "5000".to_owned()), ("formatOptions.useInt64Timestamp", "true".to_owned())]);
            query.extend(most.map(|most| ("maxResults", (most.rows - typed.rows.iter().len()).to_string())));
            query.extend(token.clone().map(|token| ("pageToken", token)));
            let page = self.page(&query).await?;
            if page["jobComplete"] != true {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            }
            if typed.columns.is_empty() {
                typed.columns = super::columns(&page["schema"]);
            }
            for row in page["rows"].as_array().into_iter().flatten() {
                let cells = row["f"].as_array().into_iter().flatten().zip(&typed.columns);
                typed.rows.push(cells.map(|(cell, column)| text(&cell["v"], column.1)));
            }
            token = page["pageToken"].as_str().filter(|token| !token.is_empty()).map(String::from);
            if token.is_none()
                || most.is_some_and(|most| typed.rows.iter().len() >= most.rows || typed.rows.bytes() > most.bytes)
            {
                return Ok(typed);
            }
        }
    }

    /// A failed job shows here as a failed request, or as `errors` that may be mere warnings. The job itself tells which.
    async fn page(&self, query: &[(&str, String)]) -> Result<Value, Failed> {
        let attempt = async || {
            let page = self.engine.api.send_once(Method::GET, &format!("queries/{}", self.id), query, None).await;
            if !page.as_ref().is_ok_and(|page| page["errors"].is_null())
                && let Ok(job) = self.get().await
            {
                unless_failed(job)?;
            } else if let Ok(page) = &page
                && !page["errors"].is_null()
            {
                return Err(Failed::new(200, &page["errors"][0]));
            }
            page
        };
        retrying(attempt, |failed| failed.status != 200 && failed.is_passing()).await
    }

    async fn get(&self) -> Result<Value, Failed> {
        self.engine.api.send_once(Method::GET, &format!("jobs/{}", self.id), &self.in_location(), None).await
    }

    async fn billed(&self) -> Option<u64> {
        self.get().await.ok().map(|job| number(&job["statistics"]["query"]["totalBytesBilled"]).unwrap_or_default())
    }

    async fn cancel(&self) -> Result<Value, Failed> {
        self.engine
            .api
            .send_once(Method::POST, &format!("jobs/{}/cancel", self.id), &self.in_location(), Some(&json!({})))
            .await
    }
}

/// A job's own failure comes with HTTP status 200.
fn unless_failed(job: Value) -> Result<Value, Failed> {
    match &job["status"]["errorResult"] {
        Value::Null => Ok(job),
        error => Err(Failed::new(200, error)),
    }
}

fn number(text: &Value) -> Option<u64> {
    text.as_str()?.parse().ok()
}

fn text(value: &Value, of_type: Type) -> Option<String> {
    let text = value.as_str().map(String::from).or_else(|| (!value.is_null()).then(|| value.to_string()))?;
    let instant = text
        .parse()
        .ok()
        .filter(|_| of_type == Type::Instant)
        .and_then(|micros| jiff::Timestamp::from_microsecond(micros).ok());
    Some(instant.map_or(text, |instant| instant.to_string()))
}

//! Runs blocking jobs on the thread that drives the async runtime, and replaces that thread if a job takes long.
//!
//! Most calls take less time than waking another thread does, and `spawn_blocking` and `block_in_place` each wake one
//! several times. So a *driver* thread leaves the runtime to run a job, and the *monitor* starts a new driver only if the
//! job outlasts `HANDOFF_DELAY`. A slow job therefore delays other messages by at most twice that.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{io, panic};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Mutex, mpsc, oneshot};

const HANDOFF_DELAY: Duration = Duration::from_millis(5);
const NO_JOB: u64 = 0;

type Job = Box<dyn FnOnce() + Send>;

/// A handle that submits blocking jobs.
pub struct JobQueue(mpsc::UnboundedSender<Job>);

/// The runtime and its jobs. It must stay on the thread that created it, which is the monitor.
pub struct Scheduler(Arc<SharedState>);

struct SharedState {
    runtime: Runtime,
    jobs: Mutex<mpsc::UnboundedReceiver<Job>>,
    job_count: AtomicU64,
    /// The number of the job that keeps the current driver out of the runtime.
    blocking_job: AtomicU64,
    monitor: Thread,
}

impl JobQueue {
    /// Runs `work` outside the runtime, so that it may block, and resumes its panic if it has one.
    pub async fn run_blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, result) = oneshot::channel();
        // The scheduler is never dropped, and the receiver only if the caller no longer needs the result.
        _ = self.0.send(Box::new(move || _ = sender.send(panic::catch_unwind(panic::AssertUnwindSafe(work)))));
        result.await.expect("every job is run").unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}

impl Scheduler {
    pub fn new() -> io::Result<(Self, JobQueue)> {
        let (sender, jobs) = mpsc::unbounded_channel();
        let state = SharedState {
            runtime: Builder::new_current_thread().enable_all().build()?,
            jobs: Mutex::new(jobs),
            job_count: AtomicU64::new(NO_JOB),
            blocking_job: AtomicU64::new(NO_JOB),
            monitor: thread::current(),
        };
        Ok((Self(Arc::new(state)), JobQueue(sender)))
    }

    /// Runs `future` to completion, and `warm_up` on this thread as it starts. The other threads and the runtime are left to
    /// end with the process, because they may be blocked on stdin or in a job.
    pub fn run_to_completion<F>(self, future: F, warm_up: impl FnOnce()) -> io::Result<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (Self(state), (output_sender, mut output)) = (self, oneshot::channel());
        let (main_task, monitor) = (state.runtime.spawn(future), state.monitor.clone());
        state.runtime.spawn(async move {
            _ = output_sender.send(main_task.await);
            monitor.unpark();
        });
        state.spawn_driver()?;
        warm_up();
        // `warm_up` may have parked this thread and so consumed a wake-up.
        state.monitor.unpark();
        loop {
            thread::park();
            if let Ok(output) = output.try_recv() {
                return Ok(output?);
            }
            let job = state.blocking_job.load(SeqCst);
            thread::sleep(HANDOFF_DELAY);
            if job != NO_JOB && state.claim_runtime(job) {
                state.spawn_driver()?;
            }
        }
    }
}

impl SharedState {
    fn spawn_driver(self: &Arc<Self>) -> io::Result<()> {
        let state = self.clone();
        thread::Builder::new().spawn(move || state.drive_runtime()).map(drop)
    }

    /// Returns once the monitor has replaced this thread.
    fn drive_runtime(&self) {
        loop {
            let job = self.runtime.block_on(self.receive_job());
            let number = self.job_count.fetch_add(1, SeqCst) + 1;
            self.blocking_job.store(number, SeqCst);
            self.monitor.unpark();
            job();
            if !self.claim_runtime(number) {
                return;
            }
        }
    }

    async fn receive_job(&self) -> Job {
        // The last job's reply is written before the next job starts.
        tokio::task::yield_now().await;
        match self.jobs.lock().await.recv().await {
            Some(job) => job,
            None => std::future::pending().await,
        }
    }

    /// Returns true to only the first of the monitor and the driver that ran the job with this `number`.
    fn claim_runtime(&self, number: u64) -> bool {
        self.blocking_job.compare_exchange(number, NO_JOB, SeqCst, SeqCst).is_ok()
    }
}

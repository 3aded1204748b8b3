//! MySQL and MariaDB. The ignored tests need the servers that `tests/engines/run-mysql` starts, and one test thread.

mod connections;
mod parity;
mod safety;
mod server;
mod stored_values;

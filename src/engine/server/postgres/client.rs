//! A blocking PostgreSQL client. The `postgres` crate's would hold a whole result in memory.

use std::pin::pin;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures_util::{StreamExt, stream};

use tokio::runtime::{Builder, Runtime};
use tokio_postgres::error::Severity;
use tokio_postgres::{AsyncMessage, Config, NoTls, SimpleQueryMessage};

use crate::engine::error_codes;
use crate::engine::server::home::Home;
use crate::engine::server::rows::Rows;
use crate::process::{lock, os};
use crate::transcript::{Dialect, Error, Value};

pub struct BlockingClient {
    client: tokio_postgres::Client,
    runtime: Runtime,
    notices: Arc<Mutex<String>>,
}

impl BlockingClient {
    pub fn connect(home: &Home, user: &str, database: &str) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let socket = runtime.block_on(os::AsyncSocket::connect(home.path(".s.PGSQL.5432")))?;
        let (client, mut connection) = runtime
            .block_on(Config::new().user(user).dbname(database).connect_raw(socket, NoTls))?;
        let notices = Arc::<Mutex<String>>::default();
        let heard = Arc::clone(&notices);
        runtime.spawn(async move {
            let mut messages = stream::poll_fn(|context| connection.poll_message(context));
            while let Some(Ok(message)) = messages.next().await {
                if let AsyncMessage::Notice(notice) = message {
                    lock(&heard).extend([notice.severity(), ":  ", notice.message(), "\n"]);
                }
            }
        });
        Ok(Self { client, runtime, notices })
    }

    /// Runs one of our own statements. NULL becomes an empty string.
    pub fn texts(&mut self, sql: &str) -> Result<Vec<Vec<String>>> {
        let messages = self.runtime.block_on(self.client.simple_query(sql))?;
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => Some(
                (0..row.len()).map(|index| row.get(index).unwrap_or_default().into()).collect(),
            ),
            _ => None,
        };
        Ok(messages.into_iter().filter_map(row).collect())
    }

    /// The inner error is the statement's, and the outer error is the session's.
    pub fn run(&mut self, sql: &str, rows: &mut Rows) -> Result<Result<(), Error>> {
        let result = self.runtime.block_on(async {
            let mut messages = pin!(self.client.simple_query_raw(sql).await?);
            while let Some(message) = messages.next().await {
                match message? {
                    SimpleQueryMessage::RowDescription(columns) => {
                        rows.begin(columns.iter().map(|column| column.name()))
                    }
                    SimpleQueryMessage::Row(row) => {
                        let cell = |index| {
                            Ok(row
                                .try_get(index)?
                                .map_or(Value::Null, |text| rows.value(text, true)))
                        };
                        let row = (0..row.len())
                            .map(cell)
                            .collect::<Result<_, tokio_postgres::Error>>()?;
                        if let Err(limit) = rows.push(row) {
                            return Ok(Err(limit));
                        }
                    }
                    _ => {}
                }
            }
            Ok(Ok(()))
        });
        rows.notices += &std::mem::take(&mut *lock(&self.notices));
        result.or_else(|error: tokio_postgres::Error| match error.as_db_error() {
            Some(refusal) if refusal.parsed_severity() == Some(Severity::Error) => {
                let code = error_codes::code(Dialect::Postgres, refusal.code().code());
                Ok(Err(Error {
                    hint: refusal.hint().map(String::from),
                    ..Error::new(code, refusal.message())
                }))
            }
            _ => Err(error.into()),
        })
    }
}

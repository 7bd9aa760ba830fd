//! The commands that look at a server's tables: `.tables`, `.schema`, `.diagram` and `.diff`.

use super::client::ServerClient;
use crate::engine::error_codes;
use crate::engine::listing::{in_columns, nothing_to_draw};
use crate::script::server::POSTGRES_TABLES;
use crate::script::{Arguments, ShellCommand, Usage, lex};
use crate::transcript::{Dialect, Error, Table, Value};

/// Each of these queries has `{}` for a string.
struct Queries {
    /// For a LIKE pattern, gives the name of each table and view.
    tables: &'static str,
    /// For a LIKE pattern, gives the rows that a diagram is drawn from.
    diagram: &'static str,
    /// For a table's name, gives each column's name, its place in the key, and whether it is text.
    columns: &'static str,
}

const POSTGRES: Queries = Queries {
    tables: POSTGRES_TABLES,
    diagram: include_str!("postgres/sql/diagram.sql"),
    columns: include_str!("postgres/sql/columns.sql"),
};

const MYSQL: Queries = Queries {
    tables: "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name LIKE {} ORDER BY 1",
    diagram: include_str!("mysql/sql/diagram.sql"),
    columns: include_str!("mysql/sql/columns.sql"),
};

pub struct Column {
    pub name: String,
    place_in_key: Option<i64>,
    pub is_text: bool,
}

fn text(value: &Value) -> String {
    value.to_text().unwrap_or_default()
}

impl ServerClient {
    fn queries(&self) -> Queries {
        if self.dialect == Dialect::Mysql { MYSQL } else { POSTGRES }
    }

    fn ask(&mut self, query: &str, argument: &str) -> Result<Table, Error> {
        let argument = self.link()?.quote(argument);
        self.every_row(&query.replace("{}", &argument))
    }

    /// Runs a SELECT whatever the session's `sql_select_limit` may be.
    fn every_row(&mut self, query: &str) -> Result<Table, Error> {
        match self.dialect {
            Dialect::Mysql => self.query(&format!("{query} LIMIT {}", u64::MAX)),
            _ => self.query(query),
        }
    }

    pub fn quote_name(&self, name: &str) -> String {
        match self.dialect {
            Dialect::Mysql => format!("`{}`", name.replace('`', "``")),
            _ => lex::quote_name(name),
        }
    }

    /// Spells a table's name as in SQL. A plain name stays bare, so PostgreSQL ignores its case.
    pub fn table_name(&self, name: &str) -> String {
        let is_plain = |part: &str| part.chars().all(|c| c.is_alphanumeric() || c == '_');
        let spelled = |part: &str| match self.dialect {
            Dialect::Postgres if is_plain(part) => self.quote_name(&part.to_ascii_lowercase()),
            _ => self.quote_name(part.trim_matches('"')),
        };
        name.splitn(2, '.').map(spelled).collect::<Vec<_>>().join(".")
    }

    /// A missing table has no columns. That is no error, which would abort an open transaction.
    pub fn columns(&mut self, table: &str) -> Result<Vec<Column>, Error> {
        let name =
            if self.dialect == Dialect::Mysql { table.into() } else { self.table_name(table) };
        let column = |row: &Vec<Value>| Column {
            name: text(&row[0]),
            place_in_key: if let Value::Integer(place) = row[1] { Some(place) } else { None },
            is_text: row[2] == Value::Integer(1),
        };
        Ok(self.ask(self.queries().columns, &name)?.rows.iter().map(column).collect())
    }

    pub fn listing(&mut self, command: &ShellCommand) -> Result<String, Error> {
        let arguments = Arguments::new(Usage("", ""), &command.arguments);
        let pattern =
            arguments.words().into_iter().find(|word| !word.starts_with('-')).unwrap_or("%");
        if command.name == ".schema" && self.dialect == Dialect::Postgres {
            let definitions = self.ask(include_str!("postgres/sql/schema.sql"), pattern)?.rows;
            return Ok(definitions.iter().map(|row| text(&row[0]) + ";\n").collect());
        }
        let names: Vec<_> =
            self.ask(self.queries().tables, pattern)?.rows.concat().iter().map(text).collect();
        if command.name == ".tables" {
            return Ok(in_columns(&names));
        }
        let definition = |name: &String| {
            let shown = self.query(&format!("SHOW CREATE TABLE {}", self.quote_name(name)))?;
            Ok(shown.rows.iter().map(|row| text(&row[1]) + ";\n").collect::<String>())
        };
        names.iter().map(definition).collect()
    }

    pub fn columns_and_keys(&mut self, pattern: &str) -> Result<Table, Error> {
        let table = self.ask(self.queries().diagram, pattern)?;
        if table.rows.is_empty() { Err(nothing_to_draw()) } else { Ok(table) }
    }

    /// Puts each row's identity first: its primary key, or without one all its cells.
    pub fn identified_rows(&mut self, table: &str) -> Result<Table, Error> {
        // A change of role or of time zone must not look like a change of the rows.
        if self.dialect == Dialect::Postgres {
            self.query("SELECT set_config('search_path', replace(current_setting('search_path'), '\"$user\"', quote_ident(current_user)), true); \
                SET LOCAL ROLE NONE; SET LOCAL row_security = off; SET LOCAL timezone = UTC; SET LOCAL datestyle = ISO; \
                SET LOCAL intervalstyle = postgres; SET LOCAL extra_float_digits = 1; SET LOCAL bytea_output = hex")?;
        }
        let columns = self.columns(table)?;
        if columns.is_empty() {
            let code = error_codes::code(
                self.dialect,
                if self.dialect == Dialect::Mysql { "1146" } else { "42P01" },
            );
            return Err(Error::new(code, format!("no such table: {table}")));
        }
        let mut key: Vec<_> =
            (0..columns.len()).filter(|index| columns[*index].place_in_key.is_some()).collect();
        key.sort_by_key(|index| columns[*index].place_in_key);
        let names = |indexes: &[usize]| {
            indexes
                .iter()
                .map(|index| self.quote_name(&columns[*index].name))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let all = Vec::from_iter(0..columns.len());
        let order =
            if key.is_empty() { String::new() } else { format!("ORDER BY {}", names(&key)) };
        let (names, table) = (names(&all), self.table_name(table));
        let mut rows = self.every_row(&format!(
            "SELECT /*+ SET_VAR(time_zone = '+00:00') */ {names} FROM {table} {order}"
        ))?;
        for row in &mut rows.rows {
            let cells =
                if key.is_empty() { &all } else { &key }.iter().map(|index| row[*index].as_bytes());
            let identity = Value::Text(format!("{:?}", Vec::from_iter(cells)).into());
            row.insert(0, identity);
        }
        rows.columns.insert(0, "identity".into());
        Ok(rows)
    }
}

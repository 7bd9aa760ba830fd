//! Separates pasted rows from all else that `psql` and `mysql` print, and checks the latter.

use regex::{Regex, regex};

use super::grid::Contrast;
use super::pasted::{is_quoted_from, unspaced};
use crate::transcript::{Dialect, Error, Output, StepResult, Value};

#[derive(Default)]
pub struct Replies<'a> {
    /// This is all the rest, with an expanded row spelt as `name = value`.
    pub rows: String,
    errors: Vec<(Option<&'a str>, &'a str)>,
    row_counts: Vec<u64>,
    tags: Vec<&'a str>,
    affected: Vec<u64>,
    /// The real output must have each of these lines too.
    messages: Vec<&'a str>,
    /// An error quotes these parts of a statement.
    quotations: Vec<&'a str>,
    warning_counts: Vec<u64>,
    changes_database: bool,
    pub seconds: Option<f64>,
    /// Some line was recognised.
    pub has_any: bool,
}

pub fn is_tag(line: &str) -> bool {
    regex!(
        r"(?x)^(?:(?:INSERT\ \d+|UPDATE|DELETE|MERGE|SELECT|COPY|FETCH|MOVE)\ \d+
        |(?:CREATE|ALTER|DROP|REFRESH|DISCARD|GRANT|REVOKE|DEALLOCATE)(?:\ [A-Z]+){1,3}
        |BEGIN|START\ TRANSACTION|COMMIT|ROLLBACK|SAVEPOINT|RELEASE|SET|RESET|SET\ CONSTRAINTS|GRANT|REVOKE
        |COMMENT|TRUNCATE\ TABLE|LOCK\ TABLE|VACUUM|ANALYZE|REINDEX|CLUSTER|CHECKPOINT|DO|CALL|PREPARE
        |DEALLOCATE|DECLARE\ CURSOR|CLOSE\ CURSOR|LISTEN|UNLISTEN|NOTIFY)$"
    )
    .is_match(line)
}

/// Returns the lines of an output that are neither rows nor its error's message.
fn said(output: &Output) -> String {
    let explanation = output.error.as_ref().map(Error::explanation_lines).unwrap_or_default();
    let summary = output.reply.summary.as_deref().unwrap_or_default();
    format!("{}{explanation}{summary}\n{}", output.reply.preface(), output.reply.remarks())
}

impl<'a> Replies<'a> {
    /// Each pattern takes a whole line, so a line with a remark added is never recognised.
    pub fn read(text: &'a str, dialect: Dialect, steps: &[StepResult]) -> Self {
        let mut replies = Self::default();
        if dialect == Dialect::Sqlite {
            return Self { rows: text.into(), ..replies };
        }
        let printed: String =
            steps.iter().map(|step| String::from_utf8_lossy(&step.output.text)).collect();
        let printed = Vec::from_iter(printed.lines().map(str::trim));
        let has_line_break =
            |value: &Value| matches!(value, Value::Text(text) if text.contains(&b'\n'));
        let tables = steps.iter().flat_map(|step| step.output.tables());
        let wraps = tables.flat_map(|table| table.rows.iter().flatten()).any(has_line_break);
        let (mut is_expanded, mut lines) = (false, text.lines().peekable());
        while let Some(whole) = lines.next() {
            let line = whole.trim();
            let row: String = if !line.is_empty() && printed.contains(&line) {
                whole.into()
            } else if line == "List of relations" {
                // Newer versions of `psql` say which kind of relation.
                printed.iter().find(|own| own.starts_with("List of ")).unwrap_or(&line).to_string()
            } else if regex!(r"^-\[ RECORD \d+ \][-+]*$|^\*+ \d+\. row \*+$").is_match(line) {
                (is_expanded, replies.has_any) = (dialect == Dialect::Postgres, true);
                continue;
            } else if replies.take(line, dialect) {
                lines.next_if(|next| line.starts_with("LINE") && next.trim() == "^");
                (is_expanded, replies.has_any) = (false, true);
                continue;
            } else if is_expanded {
                whole.replacen('|', "=", 1)
            } else {
                whole.into()
            };
            // `psql` ends each line of a value but the last with a plus sign.
            let row = if wraps { regex!(r"\+(\||$)").replace_all(&row, " $1") } else { row.into() };
            replies.rows.extend([&row, "\n"]);
        }
        replies
    }

    /// Says whether the line is one that the client adds to the rows.
    fn take(&mut self, line: &'a str, dialect: Dialect) -> bool {
        let part = |pattern: &Regex| Some(pattern.captures(line)?.get(1)?.as_str());
        let number = |pattern: &Regex| part(pattern)?.parse::<u64>().ok();
        let duration =
            regex!(r"^Time: ([\d.,]+) ?(ms|s)(?: \([\w:., ]+\))?$| \((\d+ min )?([\d.,]+) sec\)$");
        if let Some(found) = duration.captures(line) {
            let figure = found.get(1).or(found.get(4)).map_or("", |own| own.as_str());
            let unit =
                if found.get(2).is_some_and(|own| own.as_str() == "ms") { 0.001 } else { 1.0 };
            let minute = if found.get(3).is_some() { 60.0 } else { 0.0 };
            let seconds = minute + unit * figure.replace(',', ".").parse().unwrap_or(f64::MAX);
            self.seconds = Some(self.seconds.unwrap_or(0.0).max(seconds));
            return match found.get(0).map_or(0, |own| own.start()) {
                0 => true,
                end => self.take(&line[..end], dialect),
            };
        }
        if regex!(
            r#"^(?:Database changed|You are now connected to database "[^"]*" as user "[^"]*"\.)$"#
        )
        .is_match(line)
        {
            self.changes_database = true;
        } else if dialect == Dialect::Mysql {
            self.warning_counts.extend(number(regex!(r", (\d+) warnings?$")));
            let error = regex!(r"^ERROR (\d+) \(\w+\)(?: at line \d+)?: (.*)$").captures(line);
            let group = |index| Some(error.as_ref()?.get(index)?.as_str());
            if let Some(message) = group(2) {
                self.errors.push((group(1), message));
            } else if let Some(count) = number(regex!(r"^(\d+) rows? in set(?:, \d+ warnings?)?$"))
            {
                self.row_counts.push(count);
            } else if regex!(r"^Empty set(?:, \d+ warnings?)?$").is_match(line) {
                self.row_counts.push(0);
            } else if let Some(count) =
                number(regex!(r"^Query OK, (\d+) rows? affected(?:, \d+ warnings?)?$"))
            {
                self.affected.push(count);
            } else if regex!(r"^(?:Records: [1-9]|Rows matched: |(?:Note|Warning) \(Code )")
                .is_match(line)
            {
                self.messages.push(line);
            } else {
                return regex!(r"^(?:Records: 0 +Duplicates: 0 +Warnings: 0|Reading table information for completion of table and column names|You can turn off this feature to get a quicker startup with -A)$").is_match(line);
            }
        } else if let Some(message) = part(regex!(r"^(?:psql:\S+ )?ERROR: +(.*)$")) {
            self.errors.push((None, message));
        } else if let Some(count) = number(regex!(r"^\((\d+) rows?\)$")) {
            self.row_counts.push(count);
        } else if let Some(quotation) = part(regex!(r"^LINE \d+: (?:\.\.\.)?(.*?)(?:\.\.\.)?$")) {
            self.quotations.push(quotation);
        } else if regex!(r"^(?:DETAIL|HINT|CONTEXT|NOTICE|WARNING|INFO): ").is_match(line) {
            self.messages.push(line);
        } else if is_tag(line) {
            self.tags.push(line);
        } else {
            return false;
        }
        true
    }

    pub fn error_count(&self) -> usize {
        self.errors.len()
    }

    /// Says whether the real output has the pasted errors and messages.
    pub fn has_messages_of(&self, steps: &[StepResult]) -> bool {
        // Newer servers say which table a column or a key belongs to.
        let plain =
            |message| regex!(r#" of relation "[^"]*"|(')[\w$]+\."#).replace_all(message, "$1");
        let mut errors = steps.iter().rev().filter_map(|step| step.output.error.as_ref());
        let is_raised = |&(code, message): &(Option<&str>, _)| {
            errors.next().is_some_and(|error| {
                code.is_none_or(|code| error.code.is_declared_by(code))
                    && plain(&error.message) == plain(message)
            })
        };
        let is_said = |message: &&str| {
            let message = unspaced(message);
            steps
                .iter()
                .any(|step| said(&step.output).lines().any(|line| unspaced(line) == message))
        };
        let connects =
            |step: &StepResult| regex!(r"^(?i:use|\\c|\\connect)\b").is_match(&step.source.text);
        self.errors.iter().rev().all(is_raised)
            && self.warning_counts.iter().all(|&count| {
                steps.iter().any(|step| step.output.reply.messages.len() as u64 == count)
            })
            && (!self.changes_database || steps.iter().any(connects))
            && self.messages.iter().all(is_said)
            && self.quotations.iter().all(|quotation| is_quoted_from(steps, quotation))
    }

    /// Says whether the pasted counts are the last of the real ones. A tag with no count may be left out.
    pub fn has_counts_of(&self, steps: &[StepResult]) -> bool {
        let outputs = || steps.iter().map(|step| &step.output);
        let tables = outputs().flat_map(Output::tables);
        // `psql` prints no tag below rows, and with no rows `SELECT 1` may be a statement.
        let tags_rows =
            !self.rows.trim().is_empty() && self.tags.iter().any(|tag| tag.starts_with("SELECT"));
        let is_printed = |output: &&Output| {
            output.table.is_none() || output.reply.summary.is_some() || tags_rows
        };
        let tags = || outputs().filter(is_printed).filter_map(|output| output.reply.tag.as_deref());
        let has_count = |tag: &&str| tag.ends_with(|c: char| c.is_ascii_digit());
        let mut later = tags();
        Vec::from_iter(tables.map(|table| table.rows.len() as u64 + table.more))
            .ends_with(&self.row_counts)
            && Vec::from_iter(outputs().filter_map(|output| output.reply.changed))
                .ends_with(&self.affected)
            && Vec::from_iter(tags().filter(has_count))
                .ends_with(&Vec::from_iter(self.tags.iter().copied().filter(has_count)))
            && self.tags.iter().all(|pasted| later.any(|real| real == *pasted))
    }

    /// Contrasts a lone pasted count with the number of rows that the last step changed, if any.
    pub fn stale_count(&self, steps: &[StepResult]) -> Option<Contrast> {
        let (last, earlier) = steps.split_last()?;
        // With an earlier count, it is not clear which of them was pasted.
        let is_alone = earlier.iter().all(|step| step.output.reply.count().is_none());
        let reply = Some(&last.output.reply).filter(|_| is_alone)?;
        reply.count().filter(|count| *count > 0 && self.rows.trim().is_empty())?;
        let real = reply.summary.as_ref()?.lines().next()?;
        let pasted = match (&self.tags[..], &self.affected[..]) {
            ([tag], []) if tag.split(' ').next() == real.split(' ').next() => tag.to_string(),
            ([], [1]) => "Query OK, 1 row affected".into(),
            ([], [count]) => format!("Query OK, {count} rows affected"),
            _ => return None,
        };
        Some(Contrast {
            columns: None,
            differing: Vec::new(),
            pasted: vec![pasted],
            real: vec![real.into()],
        })
    }
}

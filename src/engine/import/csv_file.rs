//! Reads a file for `.import`. An ambiguous file is refused, naming the option that settles it.

use csv::{ReaderBuilder, StringRecord};

use super::options::{Import, Separator};

/// No spreadsheet has this many columns. A row of millions would take a gigabyte to split.
const MOST_FIELDS: usize = 32_767;

pub struct CsvFile<'a> {
    import: &'a Import,
    text: String,
    separator: u8,
    has_one_column: bool,
}

pub struct Row {
    pub line: u64,
    pub fields: StringRecord,
    /// The row is `""`, which is how a file of one column spells an empty value.
    is_empty_value: bool,
}

impl Row {
    fn filled_width(&self) -> usize {
        self.fields.len() - self.fields.iter().rev().take_while(|field| field.is_empty()).count()
    }

    fn names(&self, columns: &[&str]) -> bool {
        self.fields.len() >= columns.len()
            && columns
                .iter()
                .zip(&self.fields)
                .all(|(name, field)| name.eq_ignore_ascii_case(field.trim()))
    }
}

impl<'a> CsvFile<'a> {
    /// `columns` is empty if the table is new, and the file must name its columns.
    pub fn new(
        import: &'a Import,
        bytes: &[u8],
        mode_separator: u8,
        columns: &[&str],
    ) -> Result<Self, String> {
        let text = decode(bytes, import)?;
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let separator = match import.separator {
            Separator::Mode => mode_separator,
            Separator::Csv => b',',
            Separator::Chosen(separator) => separator,
        };
        let mut file = Self { import, text, separator, has_one_column: false };
        let bad_quote = file.scan(separator)?;
        let has_one_column = file.rows().all(|row| row.fields.len() == 1);
        file.has_one_column = has_one_column;
        // The lines for a table of one column are not meant to be split.
        if columns.len() != 1 {
            file.check_separator()?;
        }
        bad_quote.map_or(Ok(()), Err)?;
        if import.skip.is_none() {
            file.check_top(columns)?;
        }
        Ok(file)
    }

    pub fn at(&self, line: u64, message: &str) -> String {
        format!("{}:{line}: {message}", self.import.name)
    }

    /// Checks that every row fits a table with this many columns, or with 0 a new table. Returns
    /// the names that the first row gives them, or `None` if there is nothing to import.
    pub fn checked_header(&self, columns: usize) -> Result<Option<Vec<String>>, String> {
        let Some(first) = self.rows().next() else {
            return if columns == 0 {
                Err(self.at(1, "there is no header to make a table from"))
            } else {
                Ok(None)
            };
        };
        // Spreadsheets pad rows with columns that hold nothing.
        let used_width = self.rows().map(|row| row.filled_width()).max().unwrap_or(0);
        let width = if columns == 0 { first.fields.len().min(used_width) } else { columns };
        if let Some(row) =
            self.rows().find(|row| row.fields.len() < width || row.filled_width() > width)
        {
            let message = format!("expected {width} columns but found {}", row.fields.len());
            return Err(self.at(
                row.line,
                &format!("{message}; fix the row, or use `--skip N` if it is above the header"),
            ));
        }
        // As in the shell, an empty name is `?`, and a repeated name gets its position.
        let names: Vec<_> = first
            .fields
            .iter()
            .take(width)
            .map(|name| if name.is_empty() { "?" } else { name })
            .collect();
        let distinct = |(position, name): (usize, &&str)| {
            let is_repeated =
                names.iter().filter(|other| other.eq_ignore_ascii_case(name)).count() > 1;
            if is_repeated { format!("{name}_{position}") } else { (*name).into() }
        };
        Ok(Some((1..).zip(&names).map(distinct).collect()))
    }

    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.rows_split_at(self.separator)
    }

    fn rows_split_at(&self, separator: u8) -> impl Iterator<Item = Row> {
        // `--skip` counts blank lines, as the shell does, but the CSV reader omits them.
        let (mut to_skip, mut next_line) = (self.import.skip.unwrap_or(0) as u64, 1);
        let is_skipped = move |row: &Row| {
            let rows_passed = row.line - next_line + 1;
            next_line = row.line + 1 + row.fields.as_slice().matches('\n').count() as u64;
            let is_skipped = to_skip >= rows_passed;
            to_skip = to_skip.saturating_sub(rows_passed);
            is_skipped
        };
        let has_one_column = self.has_one_column;
        let is_data = move |row: &Row| {
            !row.fields.as_slice().trim().is_empty() || row.is_empty_value && has_one_column
        };
        self.records(separator).skip_while(is_skipped).filter(is_data)
    }

    fn records(&self, separator: u8) -> impl Iterator<Item = Row> {
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(self.text.as_bytes());
        // The reader cannot fail on valid text in memory, with rows of any length.
        reader.into_records().flatten().map(|fields| {
            let (line, byte) =
                fields.position().map_or((1, 0), |start| (start.line(), start.byte() as usize));
            let blank_lines =
                self.text.as_bytes()[byte..].iter().take_while(|&&byte| byte == b'\n').count();
            let is_empty_value =
                fields.as_slice().is_empty() && self.text[byte + blank_lines..].starts_with('"');
            Row { line: line + blank_lines as u64, fields, is_empty_value }
        })
    }

    /// Refuses a file that falls into columns better at another separator.
    fn check_separator(&self) -> Result<(), String> {
        const SAMPLE: usize = 20;
        let Some(first) = self.rows().next() else { return Ok(()) };
        if first.fields.len() > 1 || matches!(self.import.separator, Separator::Chosen(_)) {
            return Ok(());
        }
        if let Some(declared) = first.fields[0].strip_prefix("sep=") {
            let separator = if declared.is_empty() { "," } else { declared };
            return Err(self.at(
                first.line,
                &format!(
                    "this line names a separator; add `--skip {} --colsep \"{separator}\"`",
                    first.line
                ),
            ));
        }
        let others = [
            (b',', "commas", "--csv"),
            (b';', "semicolons", "--colsep \";\""),
            (b'\t', "tabs", "--colsep \"\\t\""),
            (b'|', "bars", "--colsep \"|\""),
        ];
        for (separator, name, option) in
            others.into_iter().filter(|(separator, ..)| *separator != self.separator)
        {
            self.scan(separator)?;
            let widths: Vec<_> =
                self.rows_split_at(separator).take(SAMPLE).map(|row| row.fields.len()).collect();
            if 2 * widths.iter().filter(|&&width| width > 1).count() > widths.len() {
                let own = char::from(self.separator).escape_default();
                let message = format!(
                    "the columns seem to be separated by {name}; add `{option}`, or `--colsep \
                     \"{own}\"` if there is only one column"
                );
                return Err(self.at(first.line, &message));
            }
        }
        Ok(())
    }

    /// Refuses a row that is too wide, and describes the first quote that would be silently lost.
    fn scan(&self, separator: u8) -> Result<Option<String>, String> {
        #[derive(Clone, Copy, PartialEq)]
        enum At {
            Start,
            Bare,
            Quoted,
            Quote,
        }
        let (mut state, mut line, mut row_line, mut fields, mut stray) = (At::Start, 1, 1, 1, None);
        for byte in self.text.bytes() {
            line += u64::from(byte == b'\n');
            state = match (state, byte) {
                (At::Quoted, b'"') => At::Quote,
                (At::Quoted, _) | (At::Start | At::Quote, b'"') => At::Quoted,
                (_, b'\n') => {
                    (row_line, fields) = (line, 1);
                    At::Start
                }
                _ if byte == separator => {
                    fields += 1;
                    At::Start
                }
                (At::Quote, _) if line > self.import.skip.unwrap_or(0) as u64 => {
                    stray = stray.or(Some(line));
                    At::Bare
                }
                _ => At::Bare,
            };
            if fields > MOST_FIELDS {
                return Err(
                    self.at(row_line, &format!("this row has more than {MOST_FIELDS} columns"))
                );
            }
        }
        Ok(match stray {
            Some(line) => Some(self.at(line, "a quoted field goes on after its closing quote; write a quote inside one as `\"\"`")),
            None => (state == At::Quoted).then(|| self.at(row_line, "a quote in this row is never closed")),
        })
    }

    /// Refuses a file with a title, or with a header that would become a row of `columns`.
    fn check_top(&self, columns: &[&str]) -> Result<(), String> {
        const SAMPLE: usize = 12;
        let rows: Vec<Row> = self.rows().take(SAMPLE).collect();
        let below_title = row_below_title(&rows);
        let (doubt, last_skipped) = if columns.is_empty() {
            let Some(header) = below_title else { return Ok(()) };
            ("this row looks like a title above the header", rows[header].line - 1)
        } else if let Some(header) = rows.first().filter(|row| row.names(columns)) {
            ("the table exists, so this header would become a row", header.line)
        } else {
            // With no header below it, a short first row is data with empty cells.
            let is_header = |&at: &usize| rows[at].names(columns) || heads_numbers(&rows[at..]);
            let Some(header) = below_title.filter(is_header) else { return Ok(()) };
            ("the table exists, so this title and its header would become rows", rows[header].line)
        };
        let message = format!("{doubt}; add `--skip {last_skipped}`, or `--skip 0` to keep it");
        Err(self.at(rows[0].line, &message))
    }
}

/// Finds the first full row, if the top row is much narrower.
fn row_below_title(rows: &[Row]) -> Option<usize> {
    let filled = |row: &Row| row.fields.iter().filter(|field| !field.trim().is_empty()).count();
    let widest = rows.iter().map(filled).max()?;
    let first = &rows[0];
    // A header may leave its first cell empty, above row names.
    let is_title = filled(first) < widest
        && (2 * filled(first) <= widest || filled(first) == 1)
        && first.filled_width() < widest;
    // A short row below a title, such as "As of, today", is part of the title.
    rows.iter().position(|row| row.filled_width() >= widest).filter(|_| is_title)
}

fn heads_numbers(rows: &[Row]) -> bool {
    let is_number = |field: &str| field.trim().parse::<f64>().is_ok();
    let [header, body @ ..] = rows else { return false };
    let holds_numbers =
        |column| body.iter().all(|row| row.fields.get(column).is_some_and(is_number));
    !body.is_empty()
        && !header.fields.iter().any(is_number)
        && (0..header.filled_width()).any(holds_numbers)
}

fn decode(bytes: &[u8], import: &Import) -> Result<String, String> {
    let named = import
        .encoding
        .as_ref()
        .filter(|_| import.inline.is_none())
        .and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes()));
    let (text, encoding, is_malformed) = named.unwrap_or(encoding_rs::UTF_8).decode(bytes);
    match text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) {
        None => Ok(text.into_owned()),
        Some(at) => Err(format!(
            "{}:{}: this is not {} text; save it as UTF-8, or name its encoding, as in \
             `--encoding windows-1252`",
            import.name,
            1 + text[..at].matches('\n').count(),
            encoding.name()
        )),
    }
}

//! Reads pasted text as the rows of a query, to tell stale output from whatever else differs.

use std::cmp::Ordering;

use regex::regex;

use super::pasted::{is_header_of, is_rule, is_same, words};
use crate::transcript::{Table, Value};

/// Pasted rows can differ from the real ones in these ways, the mildest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    /// At most the order, the rounding or the spelling of NULL differs.
    Form,
    FewerRows,
    MoreRows,
    Values(Contrast),
}

/// The rows that only one side has, with bars between their cells.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Contrast {
    pub columns: Option<String>,
    /// The two sides differ in the columns with these indexes.
    pub differing: Vec<usize>,
    pub pasted: Vec<String>,
    pub real: Vec<String>,
}

impl Contrast {
    /// Of a wide table, keeps the first column and those that differ.
    fn new(table: &Table, pasted: &[&Row<'_>], real: &[&Vec<Value>]) -> Self {
        const MOST_COLUMNS: usize = 4;
        let differs = |column: usize| {
            pasted.iter().zip(real).any(|(own, real)| !is_near(own[column], &real[column]))
        };
        let width = table.columns.len();
        let differing = Vec::from_iter((0..width).filter(|&column| differs(column)));
        let is_shown =
            |column: &usize| width <= MOST_COLUMNS || *column == 0 || differing.contains(column);
        let shown = Vec::from_iter((0..width).filter(is_shown));
        let line = |cell: &dyn Fn(usize) -> String| {
            Vec::from_iter(shown.iter().map(|column| cell(*column))).join(" | ")
        };
        Self {
            differing,
            columns: (width > 1).then(|| line(&|column| table.columns[column].clone())),
            pasted: pasted.iter().map(|row| line(&|column| row[column].into())).collect(),
            real: real
                .iter()
                .map(|row| line(&|column| row[column].to_text().unwrap_or("NULL".into())))
                .collect(),
        }
    }
}

type Row<'a> = Vec<&'a str>;

/// The weaker the evidence that a text is output, the more its values must resemble the real ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    None,
    /// The text stands where output would, or under the columns' names.
    Likely,
    /// The text stands between two prompts.
    Place,
}

/// Says whether bars put a value in the wrong cell. Words alone cannot tell `|5` from `5|`.
pub fn misplaces_values(text: &str, table: &Table) -> bool {
    let texts =
        |row: &Vec<Value>| row.iter().map(|value| value.to_text().unwrap_or_default()).collect();
    let real: Vec<Vec<String>> = table.rows.iter().map(texts).collect();
    let lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| line.contains(['|', '│']) && !is_rule(line))
        .collect();
    if lines.is_empty()
        || table.columns.len() < 2
        || real.iter().flatten().any(|value| value.contains(['|', '│', '\n']))
    {
        return false;
    }
    let is_row = |(line, real): (&&str, &Vec<String>)| {
        let is_cell = |(cell, real): (&&str, &String)| {
            let (own, real) = (words(cell), words(real));
            own.len() == real.len() && own.iter().zip(&real).all(|(own, real)| is_same(own, real))
        };
        let mut readings = [Separator::Frame, Separator::Bar]
            .into_iter()
            .filter_map(|separator| separator.cells(line));
        readings.any(|cells| cells.len() == real.len() && cells.iter().zip(real).all(is_cell))
    };
    lines.len() < real.len() || !lines.iter().rev().zip(real.iter().rev()).all(is_row)
}

/// Returns `None` unless every line of `text` is just a header, a rule or a row of `tables`.
pub fn compare(text: &str, tables: &[&Table], evidence: Evidence) -> Option<Difference> {
    let lines: Vec<_> =
        text.lines().filter(|line| !line.trim().is_empty() && !is_rule(line)).collect();
    let (mut rest, mut differences) = (&lines[..], Vec::new());
    for (index, table) in tables.iter().enumerate() {
        // Only the last result shows where it ends.
        let count = (index + 1 < tables.len()).then_some(table.rows.len());
        let (rows, has_names) = take_rows(&mut rest, table, count, evidence == Evidence::Place)?;
        let evidence = evidence.max(if has_names { Evidence::Likely } else { Evidence::None });
        differences.push(difference(&rows, table, evidence)?);
    }
    differences.into_iter().max()
}

/// Takes rows from the start of `lines`, and says whether the columns' names came with them.
fn take_rows<'a>(
    lines: &mut &[&'a str],
    table: &Table,
    count: Option<usize>,
    is_output: bool,
) -> Option<(Vec<Row<'a>>, bool)> {
    let width = table.columns.len();
    let named_value = |(line, name): (&&'a str, &String)| {
        let value = line.trim_start().strip_prefix(name.as_str())?.trim_start();
        Some(value.strip_prefix(['=', ':'])?.trim())
    };
    if named_value((lines.first()?, table.columns.first()?)).is_some() {
        let own = lines.split_off(..count.map_or(lines.len(), |count| count * width))?;
        let row = |lines: &[&'a str]| {
            let cells = lines.iter().zip(&table.columns).map(named_value);
            cells.collect::<Option<Row<'a>>>().filter(|row| row.len() == width)
        };
        return Some((own.chunks(width).map(row).collect::<Option<_>>()?, true));
    }
    let has_header = is_header_of(table, lines[0]);
    *lines = &lines[has_header.into()..];
    let own = lines.split_off(..count.unwrap_or(lines.len()))?;
    let split = |separator: Separator| -> Option<Vec<_>> {
        own.iter()
            .map(|line| separator.cells(line.trim()).filter(|row| row.len() == width))
            .collect()
    };
    // Spaces part the words of a command or a sentence too.
    let spaces = (has_header || is_output).then_some(Separator::Spaces);
    let mut separators = [Separator::Frame, Separator::Bar, Separator::Tab, Separator::Comma]
        .into_iter()
        .chain(spaces);
    Some((separators.find_map(split)?, has_header))
}

#[derive(Clone, Copy)]
enum Separator {
    Frame,
    Bar,
    Tab,
    Comma,
    Spaces,
}

impl Separator {
    fn cells(self, line: &str) -> Option<Row<'_>> {
        const BARS: [char; 2] = ['|', '│'];
        let cells: Row<'_> = match self {
            Self::Frame => line.strip_prefix(BARS)?.strip_suffix(BARS)?.split(BARS).collect(),
            Self::Bar => line.split(BARS).collect(),
            Self::Tab => line.split('\t').collect(),
            Self::Comma => line.split(',').collect(),
            Self::Spaces => line.split("  ").filter(|cell| !cell.is_empty()).collect(),
        };
        Some(cells.into_iter().map(str::trim).collect())
    }
}

fn difference(rows: &[Row<'_>], table: &Table, evidence: Evidence) -> Option<Difference> {
    /// Comparing rows takes quadratic time.
    const MOST_ROWS: usize = 300;
    let cells = || rows.iter().flat_map(|row| row.iter().copied().enumerate());
    let is_like_real = |(column, cell): (usize, &str)| {
        evidence == Evidence::Likely && table.is_numeric(column) && number(cell).is_some()
            || table
                .rows
                .iter()
                .any(|row| row[column] != Value::Null && is_near(cell, &row[column]))
    };
    let holds_only_values = |(index, row): (usize, &Row<'_>)| {
        row.iter().enumerate().all(|(column, cell)| is_only_a_value(cell, table, index, column))
    };
    let is_unreadable = |value: &Value| match value {
        Value::Text(text) => text.contains(&b'\n'),
        value => matches!(value, Value::Blob(_)),
    };
    if table.more > 0
        || rows.len() > MOST_ROWS
        || table.rows.iter().flatten().any(is_unreadable)
        || !rows.iter().enumerate().all(holds_only_values)
        || evidence != Evidence::Place && !cells().any(is_like_real)
    {
        return None;
    }
    let matches = |pasted: &Row<'_>, real: &Vec<Value>| {
        pasted.iter().zip(real).all(|(cell, value)| is_near(cell, value))
    };
    let extra =
        Vec::from_iter(rows.iter().filter(|row| !table.rows.iter().any(|real| matches(row, real))));
    let lacking =
        Vec::from_iter(table.rows.iter().filter(|real| !rows.iter().any(|row| matches(row, real))));
    // Any line of prose reads as a row of one text column.
    let may_hold_prose =
        table.columns.len() == 1 && !table.is_numeric(0) && rows.len() != table.rows.len();
    match (!extra.is_empty(), !lacking.is_empty()) {
        (true, true) => {
            (!may_hold_prose).then(|| Difference::Values(Contrast::new(table, &extra, &lacking)))
        }
        (true, false) => Some(Difference::MoreRows),
        (false, true) => Some(Difference::FewerRows),
        (false, false) => Some(match rows.len().cmp(&table.rows.len()) {
            Ordering::Less => Difference::FewerRows,
            Ordering::Equal => Difference::Form,
            Ordering::Greater => Difference::MoreRows,
        }),
    }
}

fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().filter(|number: &f64| number.is_finite())
}

fn is_only_a_value(cell: &str, table: &Table, row: usize, column: usize) -> bool {
    let remark = regex!(r"[←→⇐#()<>!?*…|│;\t]|--|//|\s\s|\.\.\.|:$");
    let own = words(cell);
    if table.is_numeric(column) {
        return own.is_empty() || number(cell).is_some();
    }
    let real_words = |row: &Vec<Value>| words(&row[column].to_text().unwrap_or_default());
    let mut real = table.rows.iter().map(real_words);
    let most_words = table.rows.get(row).map_or(0, |row| real_words(row).len()).max(1);
    own.is_empty()
        || table.rows.get(row).is_some_and(|row| real_words(row) == own)
        || real.clone().any(|value| value == own)
        || !remark.is_match(cell)
            && own.len() <= most_words
            && !real.any(|value| !value.is_empty() && own.starts_with(&value))
}

/// Says whether some mode, version or client might print `value` as `cell`.
fn is_near(cell: &str, value: &Value) -> bool {
    /// Old shells cut a column off at ten characters, and authors at about as many.
    const SHORTEST_CUT: usize = 8;
    let Some(text) = value.to_text() else { return number(cell).is_none() };
    let sorted = |text| {
        let mut words = words(text);
        words.sort();
        words
    };
    let (pasted, real) = (sorted(cell), sorted(&text));
    let is_rounded = number(cell).zip(number(&text)).is_some_and(|(pasted, real)| {
        let decimals = cell.split_once('.').map_or(0, |(_, decimals)| decimals.len());
        format!("{real:.decimals$}") == format!("{pasted:.decimals$}")
    });
    is_rounded
        || cell.strip_prefix("0x").and_then(|digits| hex::decode(digits).ok()).as_deref()
            == value.as_bytes().as_deref()
        || matches!((&*text, &*cell.to_lowercase()), ("t" | "1", "true") | ("f" | "0", "false"))
        || cell.len() >= SHORTEST_CUT && text.starts_with(cell)
        || pasted.len() == real.len()
            && pasted.iter().zip(&real).all(|(one, other)| is_same(one, other))
}

//! The arguments of `.import`.

use crate::script::{Arguments, Mistake, inline_rows};

pub struct Import {
    /// Messages use this name, as the author wrote it, and never the full path.
    pub name: String,
    /// The lines after `.import <<END` stand in for a file.
    pub inline: Option<String>,
    pub table: String,
    pub schema: Option<String>,
    pub separator: Separator,
    /// `Some(0)` is the author's word that the first row is what it seems.
    pub skip: Option<usize>,
    pub encoding: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Separator {
    Mode,
    /// People say `--csv` of semicolon files too, so it does not settle the separator.
    Csv,
    /// `--colsep` settles the separator.
    Chosen(u8),
}

impl Import {
    pub fn parse(arguments: &Arguments<'_>) -> Result<Self, Mistake> {
        let misused = || arguments.misused();
        let (mut separator, mut skip, mut schema, mut encoding) =
            (Separator::Mode, None, None, None);
        let mut names = Vec::new();
        let mut words = arguments.words().into_iter();
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or_else(misused);
            match word.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) {
                None => names.push(word),
                Some("csv") if matches!(separator, Separator::Chosen(_)) => {}
                Some("csv") => separator = Separator::Csv,
                Some("colsep") => match value()?.as_bytes() {
                    [byte] => separator = Separator::Chosen(*byte),
                    br"\t" => separator = Separator::Chosen(b'\t'),
                    _ => return Err(misused()),
                },
                Some("skip") => skip = Some(value()?.parse().map_err(|_| misused())?),
                Some("schema") => schema = Some(value()?.to_owned()),
                Some("encoding") => encoding = Some(known_encoding(value()?)?),
                Some(_) => return Err(misused()),
            }
        }
        let [name, table] = names[..] else { return Err(misused()) };
        let inline = name
            .strip_prefix("<<")
            .map(|marker| inline_rows(".import", arguments.more_lines(), marker))
            .transpose()?;
        Ok(Self {
            name: name.into(),
            inline,
            table: table.into(),
            schema,
            separator,
            skip,
            encoding,
        })
    }
}

fn known_encoding(label: &str) -> Result<String, Mistake> {
    match encoding_rs::Encoding::for_label(label.as_bytes()) {
        Some(_) => Ok(label.into()),
        None => Err(Mistake(
            format!("unknown encoding `{label}`"),
            "use a standard label, such as `windows-1252`, `utf-16le` or `shift_jis`".into(),
        )),
    }
}

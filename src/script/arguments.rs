//! Parses the arguments that follow a command's name.

use super::words;

/// A command's synopsis, which starts with its name, and the shortest abbreviation of that name.
#[derive(Clone, Copy)]
pub struct Usage(pub &'static str, pub &'static str);

impl Usage {
    pub fn name(self) -> &'static str {
        self.0.split(' ').next().unwrap_or_default()
    }

    pub fn is_named_by(self, typed: &str) -> bool {
        self.name().starts_with(typed) && typed.starts_with(self.1)
    }
}

/// The title and the help of a problem with a command.
pub struct Mistake(pub String, pub String);

pub struct Arguments<'a> {
    usage: Usage,
    pub text: &'a str,
    words: Vec<String>,
}

impl<'a> Arguments<'a> {
    pub fn new(usage: Usage, text: &'a str) -> Self {
        let line = text.split('\n').next().unwrap_or_default();
        Self { usage, text, words: words::split(line.trim_end().strip_suffix(';').unwrap_or(line)) }
    }

    pub fn misused(&self) -> Mistake {
        Mistake(
            format!("wrong arguments for `{}`", self.usage.name()),
            format!("usage: `{}`", self.usage.0),
        )
    }

    pub fn literal_words(&self) -> &[String] {
        &self.words
    }

    pub fn words(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).take_while(|word| *word != "--").collect()
    }

    pub fn more_lines(&self) -> &str {
        self.text.split_once('\n').map_or("", |(_, more)| more)
    }

    pub fn exactly<const N: usize>(&self) -> Result<[&str; N], Mistake> {
        self.words().try_into().map_err(|_| self.misused())
    }

    pub fn switch(&self) -> Result<bool, Mistake> {
        let [word] = self.exactly()?;
        parse_switch(word).ok_or_else(|| self.misused())
    }

    /// Returns which of the `known` flags are present, and the other words.
    pub fn flags<const N: usize>(
        &self,
        known: [&str; N],
    ) -> Result<([bool; N], Vec<String>), Mistake> {
        let (flags, others): (Vec<&str>, Vec<&str>) =
            self.words().iter().partition(|word| word.starts_with('-'));
        let flags: Vec<_> = flags.into_iter().map(|flag| flag.trim_start_matches('-')).collect();
        if !flags.iter().all(|flag| known.contains(flag)) {
            return Err(self.misused());
        }
        Ok((
            known.map(|flag| flags.contains(&flag)),
            others.into_iter().map(String::from).collect(),
        ))
    }

    pub fn flags_and_word<const N: usize>(
        &self,
        known: [&str; N],
    ) -> Result<([bool; N], Option<String>), Mistake> {
        let (flags, mut others) = self.flags(known)?;
        let word = others.pop();
        if others.is_empty() { Ok((flags, word)) } else { Err(self.misused()) }
    }
}

pub fn parse_switch(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "on" | "yes" | "true" => Some(true),
        "off" | "no" | "false" => Some(false),
        number => number.parse::<u32>().ok().map(|number| number != 0),
    }
}

/// Returns the rows below a command: the lines above the marker, less the marker's indentation.
pub fn inline_rows(command: &str, lines: &str, marker: &str) -> Result<String, Mistake> {
    let (rows, last) = lines.split_at(lines.rfind('\n').map_or(0, |end| end + 1));
    let indent = last.strip_suffix(marker).filter(|indent| indent.trim().is_empty());
    let indent = indent.filter(|_| !marker.is_empty()).ok_or_else(|| {
        Mistake(
            format!("the rows of `{command}` have no end marker"),
            format!("end them with a line `{marker}`"),
        )
    })?;
    Ok(rows.split_inclusive('\n').map(|row| row.strip_prefix(indent).unwrap_or(row)).collect())
}

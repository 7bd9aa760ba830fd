//! The languages in which a block can be a program.

pub struct Language {
    pub setting: &'static str,
    pub product: &'static str,
    pub usual_program: &'static str,
    pub file: &'static str,
    /// After these arguments come the block's file and the path for a required JSON report.
    pub arguments: &'static [&'static str],
    pub environment: &'static [(&'static str, &'static str)],
    /// An error names this if the interpreter writes no report.
    pub requirement: &'static str,
}

const LANGUAGES: [Language; 1] = [Language {
    setting: "python",
    product: "Python",
    usual_program: "python3",
    file: "block.py",
    // Output is unbuffered, or `os._exit` would lose what was printed.
    arguments: &["-u", "-B", "-X", "utf8", "-c", include_str!("driver.py")],
    environment: &[("PYTHONHASHSEED", "0"), ("PYTHONIOENCODING", "utf-8"), ("NO_COLOR", "1")],
    requirement: "Python 3 with `sqlite3`",
}];

pub fn named(setting: &str) -> Option<&'static Language> {
    LANGUAGES.iter().find(|language| language.setting == setting)
}

//! Finds the end of a MySQL routine, trigger or event, whose body has semicolons of its own.
//!
//! BEGIN and END can be the names of columns, and IF and REPEAT are functions. So a word opens or
//! closes a block only where a statement starts.

use std::iter::Peekable;

use crate::script::lex::is_in;

/// Takes tokens through the semicolon that ends a statement, or all of them if none does.
pub fn skip_statement<'a>(words: impl Iterator<Item = &'a str>) {
    let mut words = Words(words.peekable());
    if words.skip_heading() {
        words.skip_body();
    }
}

struct Words<I: Iterator>(Peekable<I>);

impl<'a, I: Iterator<Item = &'a str>> Words<I> {
    fn take(&mut self, list: &str) -> bool {
        self.0.next_if(|word| is_in(word, list)).is_some()
    }

    /// Stops before a word of the list, or before a semicolon.
    fn skip_to(&mut self, list: &str) {
        while self.0.next_if(|word| *word != ";" && !is_in(word, list)).is_some() {}
    }

    /// Returns whether a body comes next. Otherwise the whole statement has been taken.
    fn skip_heading(&mut self) -> bool {
        if self.take("create alter") {
            self.skip_to("procedure function trigger event ( table view index user database");
            if self.take("(") {
                // The definer was `CURRENT_USER()`.
                self.skip_to("procedure function trigger event table view");
            }
            if self.take("procedure function") {
                self.skip_parameters();
                return true;
            } else if self.take("trigger") {
                self.skip_to("each");
                if self.take("each") && self.take("row") && self.take("follows precedes") {
                    self.0.next();
                }
                return true;
            } else if self.take("event") {
                self.skip_to("do");
                self.take("do");
                return true;
            }
        }
        self.0.find(|word| *word == ";");
        false
    }

    /// Also skips a function's type, and characteristics such as `READS SQL DATA`.
    fn skip_parameters(&mut self) {
        self.skip_to("(");
        let mut depth = 0;
        while let Some(word) = self.0.next_if(|word| *word != ";") {
            depth += i32::from(word == "(") - i32::from(word == ")");
            if depth == 0 {
                break;
            }
        }
        if self.take("returns") {
            self.skip_to("begin return if case loop while repeat");
        }
        let characteristics = "comment language sql not deterministic contains no reads modifies data security definer invoker";
        while self.take(characteristics)
            || self.0.next_if(|word| word.starts_with(['\'', '"'])).is_some()
        {}
    }

    fn skip_body(&mut self) {
        let mut depth = 0;
        while let Some(word) = self.0.next() {
            match word.to_ascii_lowercase().as_str() {
                _ if self.take(":") => continue,
                "begin" | "loop" | "repeat" => depth += 1,
                "if" | "case" | "while" => {
                    depth += 1;
                    self.skip_condition(if is_in(word, "while") { "do" } else { "then" });
                }
                "elseif" | "when" => self.skip_condition("then"),
                "else" => {}
                "declare" if self.take("continue exit undo") => self.skip_handled_conditions(),
                other => {
                    // The `END REPEAT` after an UNTIL starts no statement.
                    depth -= i32::from(matches!(other, "end" | "until"));
                    if other != ";" {
                        self.0.find(|word| *word == ";");
                    }
                    if depth <= 0 {
                        return;
                    }
                }
            }
        }
    }

    /// Skips through the word that ends a condition, and past any CASE expression within it.
    fn skip_condition(&mut self, ending: &str) {
        let (mut open_cases, mut follows_operand, mut follows_dot) = (0, false, false);
        while let Some(word) = self.0.next_if(|word| *word != ";") {
            if follows_operand && open_cases == 0 && is_in(word, ending) {
                return;
            }
            open_cases += i32::from(is_in(word, "case") && !follows_dot);
            open_cases -= i32::from(is_in(word, "end") && follows_operand && open_cases > 0);
            let is_operator = word.len() == 1
                && word.starts_with(|c: char| c.is_ascii_punctuation() && c != ')')
                || is_in(word, "case when then else and or xor not like between div mod");
            follows_operand = follows_dot || !is_operator;
            follows_dot = word == ".";
        }
    }

    /// Skips the rest of `DECLARE EXIT HANDLER FOR NOT FOUND, 1062`, up to the handler's statement.
    fn skip_handled_conditions(&mut self) {
        self.take("handler");
        while self.take("for ,") {
            while self.take("sqlstate value not") {}
            self.0.next();
        }
    }
}

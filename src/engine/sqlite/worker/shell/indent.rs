//! `--indent` gives each column of a long CREATE statement its own line.

use crate::script::lex::{self, Token};

const LONGEST_LINE: usize = 78;

pub fn indent(sql: &str) -> String {
    if sql.starts_with("CREATE VIEW") || sql.starts_with("CREATE TRIGGER") {
        return sql.into();
    }
    let line = lay_out(sql, false);
    if line.len() > LONGEST_LINE { lay_out(sql, true) } else { line }
}

fn lay_out(sql: &str, breaks: bool) -> String {
    let (mut text, mut depth, mut gap, mut in_where) = (String::new(), 0, "", false);
    for (_, token, own) in lex::tokens(sql) {
        if matches!(token, Token::Space | Token::Newline) {
            gap = if gap.is_empty() && !text.ends_with('(') { " " } else { gap };
            continue;
        }
        depth -= i32::from(own == ")");
        let at_top = breaks && !in_where;
        text += match own {
            ")" if at_top && depth == 0 => "\n",
            "(" | ")" if gap == " " => "",
            _ if breaks && in_where && own.eq_ignore_ascii_case("and") => " \n    ",
            _ => gap,
        };
        text += own;
        depth += i32::from(own == "(");
        in_where |= depth == 0 && own.eq_ignore_ascii_case("where");
        let ends_line = own.starts_with("--") || (at_top && depth == 1 && matches!(own, "(" | ","));
        gap = if ends_line { "\n  " } else { "" };
    }
    text
}

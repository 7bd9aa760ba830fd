//! Books in other languages.

use crate::support::{Book, assert_has, block, has_program};

#[test]
fn a_book_brings_its_own_words() {
    let book = Book::new(&block("sql-run rows=1", "VALUES (1), (2), (3);\nSELECT 1 WHERE 0;"))
        .with("words = 'words'\n[book]\nlanguage = 'fr-CA'");
    book.write("words/fr.toml", "\u{feff}more_rows = \"{1} <lignes> de plus\"\r\n");
    assert_has(&book.html(), &["2 &lt;lignes&gt; de plus", "no rows"]);
    book.write("words/fr.toml", "\nmore_row = 'x'")
        .run("check")
        .fails(&["fr.toml:2:", "did you mean `more_rows`?"]);
    book.write("words/fr.toml", "more_rows = '{2}'")
        .run("check")
        .fails(&["fr.toml:1:", "placeholders"]);
}

#[test]
fn values_in_prose_survive_mdbook_i18n_helpers() {
    if !has_program("mdbook-gettext", "") {
        return;
    }
    let prose = "One {{#sql SELECT count(*) FROM a_b}}, two {{#sql SELECT count(*)+count(*) FROM a_b WHERE n<2}},\n\
        three {{#sql SELECT (1*3*1) || '_[x]*\\' FROM a_b}}.\n\nMore {{#sql SELECT count(*) FROM a_b}}.\n";
    let book = Book::new(&(block("sql-run", "CREATE TABLE a_b AS SELECT 1 n;") + prose)).blessed();
    book.write("po/es.po", "msgid \"\"\nmsgstr \"\"\n\"Project-Id-Version: x\\n\"\n\"POT-Creation-Date: \\n\"\n\"PO-Revision-Date: \\n\"\n\"Last-Translator: \\n\"\n\"Language-Team: \\n\"\n\"MIME-Version: 1.0\\n\"\n\"Content-Type: text/plain; charset=UTF-8\\n\"\n\"Content-Transfer-Encoding: 8bit\\n\"\n\"Language: es\\n\"\n\"Plural-Forms: nplurals=1; plural=0;\\n\"\n\n\
        msgid \"More {{#sql SELECT count(\\\\*) FROM a_b}}.\"\nmsgstr \"Más {{#sql SELECT count(\\\\*) FROM a_b}}.\"\n");
    let book = book.with("after = ['links', 'gettext']\n[preprocessor.gettext]\nafter = ['links']\n[book]\nlanguage = 'es'");
    book.run("check").succeeds();
    assert_has(&book.html(), &["One 1, two 2,", "three 3_[x]*\\.", "Más 1."]);
}

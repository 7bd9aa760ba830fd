//! `sh-run` and `python-run` on the servers.

use serde_json::json;

use super::{TANK, book};
use crate::support::{assert_has, block, each, has_program};

#[test]
fn a_program_finds_its_own_copy_and_none_of_the_authors_servers() {
    let python = "import os, subprocess\nsubprocess.run(['psql', '-Atc', 'SELECT sum(n) FROM tank'])\nprint(os.environ['DATABASE_URL'])";
    let chapter = [
        block("sql-run engine=postgres|mysql name=own", TANK),
        block("sh-run engine=postgres name=pg", "psql -c 'DELETE FROM tank WHERE id = 1'\npg_dump | grep -c \"^COPY\\|mdbook\""),
        block("sh-run engine=mysql name=my", "mysql -Ne 'DELETE FROM tank WHERE id = 2; SELECT database()'\nmysqldump book 2>/dev/null | grep INSERT | cut -c1-11\necho ${DATABASE_URL-no URL}"),
        block("python-run engine=postgres", python),
        "{{#sql from=pg SELECT sum(n) FROM tank}} {{#sql from=my SELECT sum(n) FROM tank}} {{#sql from=own SELECT sum(n) FROM tank}}".into(),
    ];
    let has_clients =
        has_program("psql", "") && has_program("mysql", "") && has_program("python3", "Python");
    let Some(book) =
        book(&chapter.concat(), "sh = 'sh'\npython = 'python3'").filter(|_| has_clients)
    else {
        return;
    };
    let nowhere = book.path("nowhere");
    book.write("home/.my.cnf", format!("[client]\nsocket = {}\n", nowhere.display()));
    book.write("home/.psqlrc", "\\echo from the author's file\n");
    let mut run = book.command("run src/chapter.md --format json");
    run.env("HOME", book.path("home"))
        .env("PGSERVICE", "nothing")
        .env("MYSQL_PWD", "wrong")
        .env("DATABASE_URL", "the author's own")
        .env("PGHOST", &nowhere);
    let json = book.finish(&mut run, "").succeeds().json();
    let text = |index: usize| &json["blocks"][index]["runs"][0]["steps"][0]["text"];
    assert_eq!(
        [text(1), text(2), text(3)],
        [
            "DELETE 1\n1\n",
            "book\nINSERT INTO\nno URL\n",
            "100\npostgresql://postgres@/book?host=.\n"
        ]
    );
    assert_eq!(each(json["values"].as_array().unwrap(), "value"), json!(["40", "60", "100"]));

    let book =
        book.blessed().with("sh = 'sh'\npython = 'python3'\npostgres = './gone'\nmysql = './gone'");
    assert_has(&book.html(), &["DELETE 1", " · PostgreSQL ", "MySQL was not available"]);
}

//! What a page offers to copy gives, in the real client, the rows that the page shows.

use regex::Regex;

use super::packaged::Packaged;
use super::{TANK, book};
use crate::support::{block, has_program};

const ON_BOTH: &str = ".timeout 500
.repeat 2 INSERT INTO tank VALUES (:i + 2, :i);
.parameter set :most \"(SELECT max(n) FROM tank)\"
.parameter set :word \"'it''s'\"
.repeat 30 INSERT INTO tank VALUES (:i + 10, :most);
.read more.sql
.assert (SELECT count(*) FROM tank) = 35
SELECT sum(n), :most + 1, :word FROM tank;
.parameter set :first 1
.parameter set :name \"O'Brien\"
SELECT n, :name FROM tank ORDER BY n DESC LIMIT :first;";

#[test]
fn pastes_work_in_psql_and_mysql() {
    let own = [
        (
            "postgres",
            "psql",
            "COPY tank FROM stdin;\n98\t1\n\\.\n.parameter set :day \"(SELECT date '2024-02-28')\"\nSELECT :day + n FROM tank WHERE id = 98;\nSELECT n FROM tank ORDER BY :first DESC LIMIT 1;",
        ),
        (
            "mysql",
            "mysql",
            "CREATE PROCEDURE report() BEGIN DELETE FROM tank WHERE id > 1; SELECT n FROM tank; END;\nCALL report();\n\
             .parameter set :third (1/3)\n.parameter set :double 1e0/3\nSELECT :third * 3 < 1, :double * 3;",
        ),
    ];
    let pasted = Regex::new(r#"(?s)<pre[^>]*><code class="sql[^>]*>(.*?)</code>"#).unwrap();
    for (engine, client, more) in own {
        let chapter =
            block(&format!("sql-run engine={engine}"), &format!("{TANK}\n{ON_BOTH}\n{more}"));
        let Some(book) = book(&chapter, "").filter(|_| has_program(client, "")) else { return };
        book.write("src/more.sql", "INSERT INTO tank VALUES (99, 5);\n");
        let pastes: String =
            pasted.captures_iter(&book.html()).map(|found| format!("{}\n", &found[1])).collect();
        let entities =
            [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&#39;", "'"), ("&amp;", "&")];
        book.write(
            "pastes.sql",
            entities.iter().fold(pastes, |text, (entity, own)| text.replace(entity, own)),
        );

        let server = Packaged::start(engine);
        let input = std::fs::File::open(book.path("pastes.sql")).unwrap();
        let real =
            server.client("book").current_dir(book.path("src")).stdin(input).output().unwrap();
        assert!(real.status.success(), "{real:?}\n{}", book.read("pastes.sql"));
        let rows =
            book.steps().into_iter().flat_map(|step| step["rows"].as_array().unwrap().clone());
        let line = |row| serde_json::from_value::<Vec<String>>(row).unwrap().join("\t") + "\n";
        let shown: String = rows.map(line).collect();
        assert!(shown.starts_with("1908\t61\tit's\n"), "{shown}");
        assert_eq!(String::from_utf8(real.stdout).unwrap(), shown);
    }
}

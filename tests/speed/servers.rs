//! Dumps on PostgreSQL and MySQL.

#[path = "../program/engines/packaged.rs"]
pub mod packaged;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use crate::books::output_of;
use crate::{report, side_by_side};
use packaged::Packaged;

const ROWS: usize = 500_000;
const TABLE: &str = "CREATE TABLE sale(id int PRIMARY KEY, shop int, note varchar(99));\n";
const INDEX: &str = "CREATE INDEX sale_shop ON sale(shop);\n";

/// Writes about 50 MB, in the form that the server's own dump program uses.
fn dump(engine: &str) -> String {
    let rows: Vec<_> = (0..ROWS).map(|id| (id, id % 997, format!("{id:x>88}"))).collect();
    if engine == "postgres" {
        let lines: String =
            rows.iter().map(|(id, shop, note)| format!("{id}\t{shop}\t{note}\n")).collect();
        return format!("{TABLE}COPY sale FROM stdin;\n{lines}\\.\n{INDEX}");
    }
    let insert = |rows: &[(usize, usize, String)]| {
        let values: Vec<_> =
            rows.iter().map(|(id, shop, note)| format!("({id},{shop},'{note}')")).collect();
        format!("INSERT INTO sale VALUES {};\n", values.join(","))
    };
    format!("{TABLE}{INDEX}{}", rows.chunks(10_000).map(insert).collect::<String>())
}

pub fn dumps() {
    for (engine, program) in [("postgres", "postgres"), ("mysql", "mysqld")] {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        let path = |name| folder.path().join(name);
        let settings = format!(
            "{engine} = '{program}'\nengine = '{engine}'\nfrom = 'sales'\ndatabases = {{ sales = 'dump.sql', empty = 'empty.sql' }}"
        );
        fs::write(path("book.toml"), format!("[preprocessor.sqlite]\n{settings}")).unwrap();
        fs::write(path("dump.sql"), dump(engine)).unwrap();
        fs::write(
            path("chapter.md"),
            format!("```sql-run\n.assert (SELECT max(id) + 1 FROM sale) = {ROWS}\n```\n"),
        )
        .unwrap();
        let ours = || _ = output_of(crate::books::program().arg("run").arg(path("chapter.md")));
        let load = |server: &Packaged| {
            output_of(server.client("book").stdin(File::open(path("dump.sql")).unwrap()))
        };
        let whole = side_by_side(|| _ = load(&Packaged::start(engine)), ours);
        report(
            &format!("50 MB on a new {engine}: its client, ours"),
            whole,
            "at most 1.5",
            |ratio| ratio <= 1.5,
        );

        // Here the time to set up and start servers is left out on both sides.
        let server = Packaged::start(engine);
        fs::write(path("empty.sql"), TABLE).unwrap();
        fs::write(path("empty.md"), "```sql-run from=empty\nSELECT 1;\n```\n").unwrap();
        let (idle, busy) = side_by_side(
            || _ = output_of(crate::books::program().arg("run").arg(path("empty.md"))),
            ours,
        );
        fs::write(path("drop.sql"), "DROP TABLE IF EXISTS sale;").unwrap();
        let (_, client) = side_by_side(
            || _ = output_of(server.client("book").stdin(File::open(path("drop.sql")).unwrap())),
            || _ = load(&server),
        );
        report(
            "The rows alone, without starting servers",
            (client, busy - idle),
            "at most 1.5",
            |ratio| ratio <= 1.5,
        );
    }
}

//! Finishes what InnoDB does in the background, so that no step's result depends on its timing.

use std::collections::BTreeMap;

use anyhow::Result;

use super::wire::Wire;
use crate::engine::server::process::until;

/// Has the server purge the deleted rows that no snapshot needs, which it would do within a second.
/// Until then they still bound the gaps that InnoDB locks. Says whether nothing is left to purge.
pub fn purge(monitor: &mut Wire, began_purged: bool) -> Result<bool> {
    let progress = "SELECT count FROM information_schema.innodb_metrics WHERE status = 'enabled' AND name IN
        ('dml_deletes', 'dml_updates', 'purge_invoked', 'purge_undo_log_pages', 'trx_rseg_history_len') ORDER BY name";
    // An author's `FLUSH TABLES t FOR EXPORT` holds such a lock, and keeps the purge stopped.
    let stopped =
        "SELECT 1 FROM performance_schema.metadata_locks WHERE lock_type = 'SHARED_NO_WRITE'";
    let mut latest_work = None;
    until(|| {
        let counts = monitor.texts(progress)?.concat();
        let counts: Vec<u64> =
            counts.iter().map(|count| count.parse()).collect::<Result<_, _>>()?;
        let [deletes, updates, passes, pages, backlog] = counts[..] else { return Ok(Some(false)) };
        // A server that has just started may take a second over the backlog of its own tables.
        if backlog == 0 || began_purged && deletes + updates == 0 {
            return Ok(Some(true));
        }
        latest_work.take_if(|(_, then)| *then != pages);
        // The first pass that finds nothing may have begun before the last step ended.
        if passes >= latest_work.get_or_insert((passes, pages)).0 + 2
            || !monitor.texts(stopped)?.is_empty()
        {
            return Ok(Some(false));
        }
        // No statement asks for a purge, but an export stops the purge and then wakes it.
        monitor.texts("FLUSH TABLES sys.sys_config FOR EXPORT; UNLOCK TABLES").map(|_| None)
    })
}

/// InnoDB estimates a table of several pages from a random few, and so picks random plans. This
/// has it read every page instead, whenever it may have made a new estimate.
#[derive(Default)]
pub struct Statistics(BTreeMap<String, Size>);

#[derive(Clone, Copy, PartialEq)]
struct Size {
    rows: u64,
    /// This many rows of the table have been written since the server started.
    writes: u64,
}

impl Size {
    /// InnoDB estimates anew once a sixteenth of the rows have changed.
    fn may_be_estimate(self, counted: Self) -> bool {
        self.writes.checked_sub(counted.writes).is_none_or(|writes| {
            writes > counted.rows / 16 || self.rows.abs_diff(counted.rows) > writes
        })
    }
}

impl Statistics {
    pub fn make_exact(&mut self, monitor: &mut Wire) -> Result<()> {
        if is_any_table_barred(monitor)? {
            return Ok(());
        }
        let mut sizes = large_tables(monitor)?;
        sizes.retain(|name, size| {
            self.0.get(name).is_none_or(|counted| size.may_be_estimate(*counted))
        });
        self.open(monitor, &Vec::from_iter(sizes.into_keys()), |name| analyzing(name) + ";")
    }

    pub fn forget(&mut self, tables: &[String]) {
        self.0.retain(|name, _| !tables.contains(name));
    }

    pub fn has_large_table(&self) -> bool {
        !self.0.is_empty()
    }

    /// Names the tables whose stored statistics are still exact, and so can serve a copy.
    pub fn stored(&mut self, monitor: &mut Wire) -> Result<Vec<String>> {
        self.make_exact(monitor)?;
        let mut sizes =
            if is_any_table_barred(monitor)? { BTreeMap::new() } else { large_tables(monitor)? };
        sizes.retain(|name, size| self.0.get(name) == Some(size));
        Ok(sizes.into_keys().collect())
    }

    /// Nothing may have opened the tables since the server started.
    pub fn load(monitor: &mut Wire, stored: &[String]) -> Result<Self> {
        let mut statistics = Self::default();
        statistics.open(monitor, stored, |_| String::new()).map(|()| statistics)
    }

    /// Only persistent statistics can read every page. They stay in use once their table is open.
    fn open(
        &mut self,
        monitor: &mut Wire,
        tables: &[String],
        preparing: impl Fn(&str) -> String,
    ) -> Result<()> {
        if tables.is_empty() {
            return Ok(());
        }
        monitor.texts("SET @persistent = @@GLOBAL.innodb_stats_persistent, GLOBAL innodb_stats_persistent = ON")?;
        for name in tables {
            monitor.texts(&format!("{} SELECT 1 FROM {name} LIMIT 0", preparing(name)))?;
        }
        monitor.texts("SET GLOBAL innodb_stats_persistent = @persistent")?;
        self.0.extend(large_tables(monitor)?.into_iter().filter(|(name, _)| tables.contains(name)));
        Ok(())
    }
}

/// Says whether a query of ours about the tables might have to wait, or be refused.
fn is_any_table_barred(monitor: &mut Wire) -> Result<bool> {
    let locks = monitor.texts("SELECT 1 FROM performance_schema.metadata_locks WHERE object_type <> 'USER LEVEL LOCK'
         AND (lock_status = 'PENDING' OR lock_type IN ('EXCLUSIVE', 'SHARED', 'SHARED_NO_READ_WRITE'))
         UNION SELECT 1 FROM dual WHERE @@super_read_only");
    locks.map(|locks| !locks.is_empty())
}

/// ANALYZE also fills the cache behind `information_schema`. An old date makes that entry expire.
pub fn analyzing(table: &str) -> String {
    format!("SET timestamp = 86400; ANALYZE TABLE {table}; SET timestamp = DEFAULT")
}

fn large_tables(monitor: &mut Wire) -> Result<BTreeMap<String, Size>> {
    let size = |row: &Vec<String>| {
        Ok((row[0].clone(), Size { rows: row[1].parse()?, writes: row[2].parse()? }))
    };
    monitor.texts(include_str!("sql/large_tables.sql"))?.iter().map(size).collect()
}

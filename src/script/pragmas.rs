//! The pragmas whose setting is kept by a connection, and not by its file.

use super::arguments::parse_switch;
use super::lex;

const CONNECTION_PRAGMAS: &str = "analysis_limit automatic_index busy_timeout cache_size cache_spill \
    case_sensitive_like cell_size_check checkpoint_fullfsync foreign_keys fullfsync \
    ignore_check_constraints journal_size_limit legacy_alter_table locking_mode max_page_count \
    mmap_size query_only read_uncommitted recursive_triggers reverse_unordered_selects \
    secure_delete synchronous temp_store threads trusted_schema wal_autocheckpoint";

pub struct Assignment {
    pub name: String,
    value: String,
}

impl Assignment {
    pub fn parse(sql: &str) -> Option<Self> {
        let words: Vec<String> = lex::significant(sql).take(6).map(lex::unquoted).collect();
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["pragma", _, ".", name, "=" | "(", value] | ["pragma", name, "=" | "(", value, ..] => {
                Some(Self { name: name.into(), value: value.into() })
            }
            _ => None,
        }
    }

    /// Says whether running the pragma again is enough to give a new connection the setting.
    pub fn belongs_to_connection(&self) -> bool {
        lex::is_in(&self.name, CONNECTION_PRAGMAS)
    }

    /// Says whether the next connection to the file would behave as if the pragma had not run.
    pub fn is_lost_on_closing(&self) -> bool {
        match self.name.as_str() {
            "journal_mode" => matches!(&*self.value, "truncate" | "persist" | "memory" | "off"),
            // This setting is lost even sooner, when its transaction ends.
            "defer_foreign_keys" => true,
            // Every `.dump` starts by turning foreign keys off, which is the default anyway.
            "foreign_keys" => parse_switch(&self.value) != Some(false),
            _ => self.belongs_to_connection(),
        }
    }
}

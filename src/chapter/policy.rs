//! What each command does about each kind of trouble.

use crate::run::Measuring;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Serve,
    Build,
    /// A build with `CI` set.
    CiBuild,
    Check,
    Bless {
        remeasure: bool,
    },
    /// `run`, which has no snapshot.
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// An undeclared error, a failed assertion, a bad option: anything that `bless` cannot mend.
    Fault,
    /// An output differs from its snapshot, or the snapshot cannot be read.
    Drift,
    /// A new or edited block.
    Unrecorded,
    /// A snapshot whose block or chapter is gone.
    Stale,
    /// Worth a line in the log, and no more.
    Remark,
    /// A block starts from data that only `share-data` would publish. It is told once for a book.
    Unshared,
    /// Python or a server that the book needs is not there.
    Missing,
    /// An `{{#include}}` that mdBook could not expand.
    Unexpanded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    Ignore,
    /// Put it in the page.
    Show,
    Notice,
    Fail,
    /// Tell the author, and change the snapshot.
    Record,
}

impl Finding {
    pub fn is_mended_by_bless(self) -> bool {
        matches!(self, Self::Drift | Self::Unrecorded | Self::Stale)
    }
}

impl Purpose {
    /// A build, as strict as the environment asks.
    pub fn build() -> Self {
        let is_ci = std::env::var("CI")
            .is_ok_and(|value| !matches!(value.to_ascii_lowercase().as_str(), "" | "0" | "false"));
        if is_ci { Self::CiBuild } else { Self::Build }
    }

    pub fn response(self, finding: Finding) -> Response {
        match (self, finding) {
            (Self::Serve, Finding::Stale | Finding::Remark | Finding::Unshared) => Response::Ignore,
            (_, Finding::Remark | Finding::Unshared) => Response::Notice,
            // `mdbook serve` exits if its first build fails.
            (Self::Serve, _) => Response::Show,
            (Self::Build, Finding::Unrecorded | Finding::Stale | Finding::Missing) => {
                Response::Notice
            }
            (Self::Bless { .. }, _) if finding.is_mended_by_bless() => Response::Record,
            // A lone chapter may be out of reach of the book's other files.
            (Self::Run, Finding::Unexpanded) => Response::Notice,
            (Self::Run, _) if finding.is_mended_by_bless() => Response::Ignore,
            _ => Response::Fail,
        }
    }

    pub fn measuring(self) -> Measuring {
        match self {
            Self::Serve => Measuring::Never,
            Self::Build | Self::CiBuild => Measuring::IfUnrecorded,
            Self::Check => Measuring::ToVerify,
            Self::Bless { remeasure: false } => Measuring::ToUpdate,
            Self::Bless { remeasure: true } | Self::Run => Measuring::Always,
        }
    }
}

//! Decides what each command does about each kind of trouble.

use crate::run::Measuring;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Serve,
    Build,
    CiBuild,
    Check,
    Bless {
        remeasure: bool,
    },
    /// The `run` command has no snapshot.
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// `bless` cannot mend a fault, such as an undeclared error or a bad option.
    Fault,
    /// An output differs from its snapshot, or the snapshot cannot be read.
    Drift,
    /// A block is new or was edited.
    Unrecorded,
    /// A snapshot's block or chapter is gone.
    Stale,
    Remark,
    /// A block starts from data that only `share-data` would publish. A book reports this once.
    Unshared,
    /// An optional program is missing, so its recordings are used. A book reports this once.
    Replayed,
    /// An interpreter or a server that the book needs is not there.
    Missing,
    Unexpanded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    Ignore,
    /// The finding goes in the page.
    Show,
    Notice,
    Fail,
    Record,
}

impl Finding {
    pub fn is_mended_by_bless(self) -> bool {
        matches!(self, Self::Drift | Self::Unrecorded | Self::Stale)
    }
}

impl Purpose {
    pub fn build() -> Self {
        let is_ci = std::env::var("CI")
            .is_ok_and(|value| !matches!(value.to_ascii_lowercase().as_str(), "" | "0" | "false"));
        if is_ci { Self::CiBuild } else { Self::Build }
    }

    pub fn response(self, finding: Finding) -> Response {
        match (self, finding) {
            (
                Self::Serve,
                Finding::Stale | Finding::Remark | Finding::Unshared | Finding::Replayed,
            ) => Response::Ignore,
            (_, Finding::Remark | Finding::Unshared | Finding::Replayed) => Response::Notice,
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

//! Follows a reader who pastes each block into `psql` or `mysql`.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::{Offers, is_shown};
use crate::guidance::{Guidance, ResetReason};
use crate::run::{BlockRun, Config};
use crate::script::server::reading;
use crate::script::{Block, Body, Start, Step};
use crate::transcript::{Run, Trace};

#[derive(Default)]
pub struct ServerReader<'a> {
    /// Each engine that a script has run on is here, with any reason why the reader is out of step.
    reset_reasons: HashMap<&'a str, Option<ResetReason>>,
    files_offered: BTreeSet<PathBuf>,
}

impl<'a> ServerReader<'a> {
    /// Says where a block starts that runs only on servers, and links to the files that it needs.
    pub fn follow(
        &mut self,
        block: &'a Block,
        ran: &BlockRun,
        config: &Config,
        offers: &Offers,
    ) -> Guidance {
        let (engines, runs) = (&block.options.engines, ran.variants.iter().flatten());
        let traces: Vec<&Trace> = runs.map(|run| &run.product).flat_map(Run::traces).collect();
        let known = self.reset_reasons.get(engines[0].name.as_str());
        let restart = match (&block.options.start, known) {
            (Start::From(name), _) => Some(ResetReason::From(name.clone())),
            (Start::Fresh, _) => known.map(|_| ResetReason::Fresh),
            (Start::Current, None) => {
                config.first_database(&engines[0]).cloned().map(ResetReason::From)
            }
            (Start::Current, Some(reason)) => reason.clone(),
        };
        if let Body::Run(variants) = &block.body {
            let has_ended =
                traces.iter().flat_map(|trace| &trace.steps).any(|step| step.ending.is_some());
            let only_looks = variants.iter().flat_map(|own| &own.script).all(Step::only_looks);
            let next = match (is_shown(block), only_looks) {
                (true, _) => has_ended.then_some(ResetReason::NewConnection),
                (false, true) => restart.clone(),
                (false, false) => Some(ResetReason::Unseen),
            };
            self.reset_reasons
                .extend(engines.iter().map(|engine| (engine.name.as_str(), next.clone())));
        }
        if engines.iter().any(|engine| engine.has_files) || !is_shown(block) {
            return Guidance::default();
        }
        let recipe = match &restart {
            Some(ResetReason::From(name)) => config.databases.get(name),
            _ => None,
        };
        let scripts = recipe.iter().flat_map(|recipe| &recipe.scripts);
        let scripts: Option<Vec<_>> =
            scripts.map(|script| offers.published(&config.root.join(script))).collect();
        let mut files = scripts.unwrap_or_default();
        let names = files.iter().filter_map(|file| file.file_name()?.to_str());
        let loading = names
            .filter(|_| engines.len() == 1)
            .map(|name| reading(engines[0].dialect, name))
            .collect();
        let read: BTreeSet<_> =
            traces.iter().flat_map(|trace| trace.files_read.iter().cloned()).collect();
        let published = read.iter().filter_map(|file| offers.published(file));
        files.extend(published.filter(|file| self.files_offered.insert(file.clone())));
        Guidance {
            restart,
            loading,
            files,
            lacks_file: offers.has_private(&read),
            ..Guidance::default()
        }
    }
}

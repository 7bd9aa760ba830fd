//! `.assert`, which must not pass on the strength of a first row or of an unbound name.

use rusqlite::types::ValueRef;

use super::Session;
use crate::ffi::statement::Failure;
use crate::script::claim::Claim;
use crate::transcript::{Code, Error};
use crate::worker::rows::Raised;

impl Session {
    pub(super) fn assert(&self, expression: &str) -> Result<(), Raised> {
        let claim = Claim::new(expression);
        let mut statement = self.parameters.prepare_bound(&self.connection, &claim.query())?;
        let (mut rows, mut holds) = (0, true);
        while holds && statement.step()? {
            holds = statement.cell(0)? != ValueRef::Null;
            rows += 1;
        }
        drop(statement);
        for operand in claim.operands() {
            let _dice = self.random.lend(operand);
            let mut statement = self.parameters.prepare(&self.connection, operand)?;
            if statement.step()? && statement.step()? {
                return Err(Failure::new(Claim::too_many_rows(operand)).into());
            }
        }
        if holds && rows > 0 {
            return Ok(());
        }
        Err(Error::new(Code::Assert, format!("assertion failed: {expression}")).into())
    }
}

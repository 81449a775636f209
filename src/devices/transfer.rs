//! What the kinds `i2c` and `spi` share: steps that write and read bytes, and a simulated chip.

use std::time::Duration;

use serde_json::Value;

use super::step::{Bytes, Count, Operand};
use super::{Code, Declaration, Effect, Failure, Step, log_simulated};
use crate::config::{Field, FromField, Table};
use crate::system::Blocking;

/// One transaction on the bus: it writes the bytes, then reads so many.
type Transact<Chip> = fn(&mut Chip, &[u8], usize, &Effect) -> Result<Vec<u8>, Failure>;

pub fn check(step: Table<'_>) {
    match (step.has("write"), step.has("read")) {
        (false, false) => step.field.error("this step needs `write`, `read` or both"),
        (true, true) => Duration::check(step, "pause"),
        _ => step.forbid(
            &["pause"],
            "comes between `write` and `read`, and needs both",
        ),
    }
    Bytes::check(step, "write");
    Count::check(step, "read");
}

/// A `pause` makes two transactions of the step, and leaves the bus to other chips between them.
pub async fn run<Chip: Send + 'static>(
    step: &Step<'_>,
    chip: &Blocking<Chip>,
    transact: Transact<Chip>,
) -> Result<Value, Failure> {
    let mut write = step
        .get::<Bytes>("write")?
        .map(|bytes| bytes.0)
        .unwrap_or_default();
    let count = step.get::<Count>("read")?.map_or(0, |count| count.0);
    if write.is_empty() && count == 0 {
        return Err(Code::Failed.because(format!("There is nothing to write to {}.", step.device)));
    }
    if let Some(pause) = step
        .get::<Duration>("pause")?
        .filter(|_| !write.is_empty() && count > 0)
    {
        let command = std::mem::take(&mut write);
        step.blocking(chip, move |chip, effect| {
            transact(chip, &command, 0, effect)
        })
        .await?;
        tokio::time::sleep(pause).await;
    }
    step.blocking(chip, move |chip, effect| {
        transact(chip, &write, count, effect)
    })
    .await
    .map(Value::from)
}

/// A simulated chip: canned replies to commands, and otherwise 256 registers that read back what was written.
pub struct Twin {
    device: String,
    replies: Vec<CannedReply>,
    registers: Vec<u8>,
    last_write: Vec<u8>,
}

/// `{ write = [0x24, 0x00], read = […] }`: what a read gives after a write that begins so.
struct CannedReply {
    write: Vec<u8>,
    read: Vec<u8>,
}

impl FromField for CannedReply {
    fn from_field(field: Field<'_>) -> Option<Self> {
        let table = field.table(&["write", "read"])?;
        let bytes = |field: Field<'_>| {
            Bytes::convert(&field.node.to_json()).or_else(|| field.expected(Bytes::EXPECTED))
        };
        let write = table
            .at("write")
            .and_then(bytes)
            .map(|bytes| bytes.0)
            .unwrap_or_default();
        Some(Self {
            write,
            read: bytes(table.need_at("read")?)?.0,
        })
    }
}

impl Twin {
    pub fn read(declaration: &Declaration<'_>) -> Self {
        let replies = declaration
            .twin()
            .and_then(Field::parse)
            .unwrap_or_default();
        Self {
            device: declaration.name.to_owned(),
            replies,
            registers: vec![0; 256],
            last_write: Vec::new(),
        }
    }

    pub fn transfer(&mut self, write: &[u8], count: usize) -> Vec<u8> {
        if let [register, data @ ..] = write {
            for (offset, byte) in data.iter().enumerate() {
                self.registers[(usize::from(*register) + offset) % 256] = *byte;
            }
            self.last_write = write.to_vec();
            if count == 0 {
                log_simulated(&self.device, format_args!("wrote {write:02x?}"));
            }
        }
        let matching = self
            .replies
            .iter()
            .filter(|reply| self.last_write.starts_with(&reply.write));
        match matching.max_by_key(|reply| reply.write.len()) {
            Some(reply) => reply
                .read
                .iter()
                .copied()
                .chain(std::iter::repeat(0))
                .take(count)
                .collect(),
            None => {
                let register = self.last_write.first().copied().unwrap_or(0);
                self.registers
                    .iter()
                    .copied()
                    .cycle()
                    .skip(register.into())
                    .take(count)
                    .collect()
            }
        }
    }
}

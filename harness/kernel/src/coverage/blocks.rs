//! QEMU's log of the blocks that it translates, as `-d in_asm` writes it.

use std::io::{self, BufRead};

/// How each block begins.
const BLOCK_MARK: &[u8] = b"IN:";
/// How a QEMU without a disassembler begins each line of a block's bytes.
const RAW_MARK: &str = "OBJD-T: ";

/// Instructions that run one after another, up to and including a jump, a call or a trap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub(super) address: u64,
    pub(super) bytes: Vec<u8>,
}

/// Reads `log` to its end, and gives each block to `take`.
pub fn read_blocks(log: impl BufRead, mut take: impl FnMut(Block)) -> io::Result<()> {
    let mut open = None::<Block>;
    for line in log.split(b'\n') {
        let line = line?;
        if line.starts_with(BLOCK_MARK) {
            open = Some(Block::default());
        } else if line.is_empty() {
            open.take().into_iter().for_each(&mut take);
        } else if let Some(block) = &mut open {
            block.add(&String::from_utf8_lossy(&line));
        }
    }
    // A block that is still open was cut off by QEMU's end, before it could run.
    Ok(())
}

impl Block {
    /// Takes `0xADDRESS:  BYTE BYTE  MNEMONIC OPERANDS`, or the raw bytes that follow a bare address.
    fn add(&mut self, line: &str) {
        let byte = |digits: &str| u8::from_str_radix(digits, 16).ok();
        if let Some(digits) = line.strip_prefix(RAW_MARK) {
            self.bytes.extend((0..).step_by(2).map_while(|start| byte(digits.get(start..start + 2)?)));
        } else if let Some((address, rest)) = line.strip_prefix("0x").and_then(|line| line.split_once(":  "))
        {
            if self.bytes.is_empty() {
                self.address = u64::from_str_radix(address, 16).unwrap_or_default();
            }
            self.bytes.extend(rest.split(' ').map_while(byte));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(log: &str) -> Vec<Block> {
        let mut blocks = Vec::new();
        read_blocks(log.as_bytes(), |block| blocks.push(block)).unwrap();
        blocks
    }

    #[test]
    fn a_block_is_the_same_with_and_without_a_disassembler() {
        let disassembled = "----------------\nIN: \n\
            0xffffffffc0001000:  48 c7 05 01 02 03 04 05  movq     $5, 1(%rip)\n\
            0xffffffffc0001008:  00 00 00\n\
            0xffffffffc000100b:  ff c8                    dec      %eax\n\n\
            ----------------\nIN: \n0xffffffffc0002000:  c3";
        let raw = "IN: \n0xffffffffc0001000:  \nOBJD-T: 48c70501020304\nOBJD-T: 05000000ffc8\n\n";
        let bytes = vec![0x48, 0xc7, 5, 1, 2, 3, 4, 5, 0, 0, 0, 0xff, 0xc8];
        assert_eq!(blocks(disassembled), [Block { address: 0xffff_ffff_c000_1000, bytes }]);
        assert_eq!(blocks(raw), blocks(disassembled));
    }
}

// Reads a file's first block from a method.
use std::{env, fs::File, os::unix::fs::FileExt};

struct Table(File);

impl Table {
    #[inline(never)]
    fn fetch(&self) -> u8 {
        let mut block = [0u8; 4096];
        self.0.read_exact_at(&mut block, 0).unwrap(); // the read
        block[0]
    }
}

fn main() {
    let table = Table(File::open(env::args().nth(1).unwrap()).unwrap());
    println!("{}", table.fetch());
}

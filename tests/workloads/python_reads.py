"""python_reads.py DATA FOLDER CASE...: reads DATA from many kinds of Python stack.

Each read has a block of its own, and FOLDER/truth gets a line with its case, its offset and
Python's own traceback. It runs on every version from 3.9, and imports only what a case needs.
"""

from __future__ import annotations

import mmap
import os
import sys

TYPE_CHECKING = False  # importing typing would lengthen the brief processes
if TYPE_CHECKING:
    from typing import Any, Generator

BLOCK = 4096
DATA, FOLDER = sys.argv[1:3]
data = os.open(DATA, os.O_RDONLY | os.O_DIRECT) if DATA != "-" else -1
buffers = [mmap.mmap(-1, BLOCK)]
case = os.environ.get("CASE")


def append(name: str, text: bytes) -> int:
    """Returns the file's size just after this text, whoever else appends."""
    descriptor = os.open(f"{FOLDER}/{name}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    os.write(descriptor, text)
    size = os.lseek(descriptor, 0, os.SEEK_CUR)
    os.close(descriptor)
    return size


def tell(place: Any) -> Any:
    frames = []
    frame: Any = sys._getframe(2)
    while frame:
        code = frame.f_code
        frames.append((getattr(code, "co_qualname", code.co_name), code.co_filename,
                       frame.f_lineno))
        frame = frame.f_back
    append("truth", ascii((case, place, frames)).encode() + b"\n")
    return place


def fresh() -> Any:
    """An offset for the caller's line to read."""
    return tell(append("blocks", b".") * 2 * BLOCK)


def named(name: str) -> Any:
    """A path for the caller's line to use."""
    return tell(f"{os.path.dirname(DATA)}/{name}")


def read(_: object = None) -> int:
    return os.preadv(data, buffers, fresh())


def lines() -> None:
    """These share one native stack."""
    for _ in range(20):
        os.preadv(data, buffers, fresh())
        os.preadv(data, buffers, fresh())
        read()
        read()


def after_cached() -> None:
    """A call that needs no request has its stack taken as it ends, just before the next begins."""
    cached = os.open(__file__, os.O_RDONLY)
    for _ in range(10):
        os.preadv(data, buffers, (fresh(),
                                  os.preadv(cached, buffers, 0))[0])


class Shards:
    def __init__(self) -> None:
        read()

    def __getitem__(self, _: int) -> int:
        return read()

    @property
    def size(self) -> int:
        return read()

    def __del__(self) -> None:
        read()

    def sample(self) -> list[int]:
        def nested() -> list[int]:
            return [read() for _ in range(2)]

        return nested()


def données_数据_𐐀() -> None:
    read()


def recurse(depth: int) -> int:
    return recurse(depth - 1) if depth else read()


def shapes() -> None:
    for _ in range(12):  # enough for the interpreter to specialise the calls
        shards = Shards()
        shards.sample()
        shards[shards.size]
        del shards
        sorted([1, 2], key=lambda item: read())
        données_数据_𐐀()
        recurse(30)
        try:
            raise KeyError
        except KeyError:
            read()


def long_function() -> None:
    """Its line table takes several events."""
    source = "def long(x):\n" + ("    x = x + 1 if x else x - 1\n" * 300 + "    read()\n\n") * 4
    exec(compile(source + "long(1)\n", "/générés/\udcff.py", "exec"), {"read": read})


def alike() -> None:
    """These differ in only their addresses and their first lines."""
    code = compile("read()", "alike.py", "eval")
    for each in [code.replace(co_firstlineno=16 + 16 * (n * n % 31)) for n in range(200)]:
        eval(each)


def generators() -> None:
    def inner() -> Generator[int, None, None]:
        for _ in range(5):
            yield read()
        try:
            yield 0
        except KeyError:
            yield read()

    def outer() -> Generator[int, None, None]:
        yield from inner()

    sum(outer())
    for _ in outer():
        pass
    thrown = outer()
    while next(thrown):
        pass
    thrown.throw(KeyError())


def coroutines() -> None:
    import asyncio

    async def fetch() -> int:
        await asyncio.sleep(0)
        return read()

    async def batch() -> None:
        for _ in range(5):
            await fetch()

    async def main() -> None:
        await asyncio.gather(batch(), batch(), asyncio.to_thread(read))

    asyncio.run(main())


def threads() -> None:
    import threading

    def work(together: threading.Barrier) -> None:
        together.wait()
        for _ in range(5):
            read()
        together.wait()

    for count in 40, 3, 3:  # later threads get the ids and the memory of earlier ones
        together = threading.Barrier(count)
        running = [threading.Thread(target=work, args=(together,)) for _ in range(count)]
        for thread in running:
            thread.start()
        for thread in running:
            thread.join()


def forked() -> None:
    """Children make different code at the same addresses, and end at their first request."""
    for number in range(20):
        if not os.fork():
            exec(f"def child_{number:02}():\n    read()\nchild_{number:02}()")
            os._exit(0)
        os.wait()


def spawned() -> None:
    import multiprocessing

    with multiprocessing.get_context("spawn").Pool(2) as pool:
        pool.map(read, range(20))


def brief() -> None:
    for _ in range(10):
        os.spawnv(os.P_WAIT, sys.executable, [sys.executable, "-S", __file__, DATA, FOLDER, "read"])


def reused() -> None:
    """Each function is freed before the next, which differs in just its name, file or line."""
    addresses = []
    for number in range(150):
        name, file, blank = [number // 3 % 7 if number // 50 == i else 0 for i in range(3)]
        source = f"def f{name}():\n" + "\n" * (1 + blank) + "    preadv(data, buffers, fresh())\n"
        space: Any = {"preadv": os.preadv, "data": data, "buffers": buffers, "fresh": fresh}
        exec(compile(source, f"made{file}.py", "exec"), space)
        addresses.append(id(space[f"f{name}"].__code__))
        space.pop(f"f{name}")()
    assert len(set(addresses)) < 75, "the addresses were not reused"


def hot() -> None:
    """The same for callers that are called so often that 3.11 numbers them, and for one such
    function that is given other code."""
    def call_often(function: Any) -> None:
        for number in range(200):
            function(number > 197)

    kept: Any = None
    for number in range(30):
        source = f"def f{number % 3}(now):\n" + "\n" * (number % 5) + "    now and read()\n"
        space = dict(read=read)
        exec(compile(source, "made.py", "exec"), space)
        made: Any = space.pop(f"f{number % 3}")
        if number < 15:
            call_often(made)
        else:
            kept = kept or type(made)(made.__code__, space)
            kept.__code__ = made.__code__
            call_often(kept)
        del made


def deep() -> None:
    recurse(600)


def buffered() -> None:
    """The data is written back after the process has gone."""
    descriptor = os.open(f"{os.path.dirname(DATA)}/written", os.O_WRONLY | os.O_CREAT)
    os.write(descriptor, named("written").encode() * 4096)


def mapped() -> int:
    with open(f"{os.path.dirname(DATA)}/mapped", "rb") as file:
        view = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    return view[len(named("mapped"))]


def libraries() -> None:
    import sqlite3

    h5py, numpy = __import__("h5py"), __import__("numpy")  # which have no type annotations

    def rows(path: str) -> object:
        return sqlite3.connect(path).execute("select sum(length(text)) from rows").fetchall()

    numpy.load(named("array.npy"))
    h5py.File(named("table.h5"))["values"][:]
    rows(named("rows.db"))


def spin() -> None:
    import time

    while time.process_time() < 0.5:
        sum(range(100000))  # the hot line


def wait() -> None:
    print("ready", flush=True)
    sys.stdin.readline()


if __name__ == "__main__":
    for each in sys.argv[3:]:
        os.environ["CASE"] = case = case if each == "read" and case else each
        globals()[each]()

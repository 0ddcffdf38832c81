import asyncio
import os

from junction import process


async def test_a_child_answers_each_line_while_it_runs(tmp_path):
    heard = asyncio.Queue()
    stdout = process.Lines(heard.put_nowait)

    async with process.start(["cat"], cwd=tmp_path, env=os.environ, stdout=stdout, stderr=process.Tail()) as child:
        for word in ("one", "two"):
            child.write(f"{word}\n")
            assert await heard.get() == word
        child.close_input()
        child.write("too late\n")

        assert (await child.wait(), child.takes_input, heard.empty()) == (0, False, True)

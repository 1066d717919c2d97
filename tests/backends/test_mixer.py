import math

from backends.local.mixer import HOLD_SECONDS, Mixer


def test_half_lines_wait_for_their_ends():
    mixer = Mixer(2)
    writes = (1, b"came"), (0, b"met"), (1, b" 1001\nand"), (0, b" here\n"), (1, b" went\n")
    logged = [mixer.add(rank, output, 0) for rank, output in writes]
    assert logged == [b"", b"", b"came 1001\n", b"met here\n", b"and went\n"]
    assert (mixer.due_at, mixer.due()) == (math.inf, b"")


def test_a_progress_bar_shows_though_it_never_ends_its_line_and_others_begin_below_it():
    mixer = Mixer(2)
    assert mixer.add(0, b"\r1%", 10) + mixer.add(0, b"\r2%", 11) + mixer.due(11) == b""
    assert mixer.due_at == 10 + HOLD_SECONDS
    assert mixer.due(mixer.due_at) == b"\r1%\r2%"
    assert mixer.add(0, b"\r3%", 20) + mixer.due() == b"\r3%"
    assert mixer.add(1, b"loss 0.3\n", 30) == b"\nloss 0.3\n"


def test_one_node_is_not_held_back_and_nor_is_an_endless_line():
    assert Mixer(1).add(0, b"Name: ", 0) == b"Name: "
    assert Mixer(2).add(0, b"x" * 100_000, 0) == b"x" * 100_000

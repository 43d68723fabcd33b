"""WAV, AIFF, W64 and CAF files whose headers are not what their recorders meant to leave."""

import struct

import numpy as np
import pytest

from privsdk import PrivsdkError

from ..sounds import HELLO, RATE, encode

SOUND = HELLO[RATE : 3 * RATE + 1]
# A container, its codec and options; then what stands before the sound's size, and how that is packed.
SIZED = [
    ("wav", "pcm_s16le", {}, b"data", "<I"),
    ("wav", "pcm_s24le", {}, b"data", "<I"),
    ("wav", "pcm_f32le", {}, b"data", "<I"),
    ("wav", "pcm_alaw", {}, b"data", "<I"),
    ("wav", "pcm_u8", {}, b"data", "<I"),
    ("wav", "adpcm_ima_wav", {}, b"data", "<I"),
    ("wav", "pcm_s16le", {"rf64": "always"}, b"ds64", "<12xQ"),
    ("aiff", "pcm_s16be", {}, b"SSND", ">I"),
    ("aiff", "pcm_f32be", {}, b"SSND", ">I"),
    ("w64", "pcm_s16le", {}, b"data", "<12xQ"),
    ("caf", "pcm_s16le", {}, b"data", ">Q"),
]
each_container = pytest.mark.parametrize(("container", "codec", "options", "name", "packing"), SIZED)


def chunk(name, body, order="<"):
    return name + struct.pack(f"{order}I", len(body)) + body + bytes(len(body) % 2)


def resized(content, name, packing, size):
    field = packing.replace("12x", "")
    at = content.index(name) + 4 + struct.calcsize(packing) - struct.calcsize(field)
    return content[:at] + struct.pack(field, size) + content[at + struct.calcsize(field) :]


@pytest.fixture
def whole(tmp_path):
    return lambda *kind, **options: encode(tmp_path / "whole", SOUND, RATE, *kind, **options).read_bytes()


@pytest.fixture
def sounds_like(hear):
    def check(content, intact):
        (heard, warnings), expected = hear(content), hear(intact)[0]
        # With its size lost, the byte that pads an odd number of 8-bit samples is one more of them.
        assert (len(heard) - len(expected) in (0, 1), warnings) == (True, [])
        assert len(expected) >= len(SOUND)
        np.testing.assert_array_equal(heard[: len(expected)], expected)

    return check


@each_container
@pytest.mark.parametrize("size", [0, 8, 24, 4096, 9001])
def test_a_size_that_was_never_updated_loses_nothing(
    whole, sounds_like, container, codec, options, name, packing, size
):
    intact = whole(container, codec, **options)
    sounds_like(resized(intact, name, packing, size), intact)


@pytest.mark.parametrize("size", [0, 46, 9000])
def test_an_aiff_with_every_size_stale_loses_nothing(whole, sounds_like, size):
    intact = whole("aiff", "pcm_s16be")
    content = bytearray(resized(resized(intact, b"SSND", ">I", size), b"FORM", ">I", size and size + 38))
    struct.pack_into(">I", content, content.index(b"COMM") + 10, size // 2)
    sounds_like(bytes(content), intact)


@each_container
def test_a_file_that_was_cut_is_called_so(whole, hear, container, codec, options, name, packing):
    intact = whole(container, codec, **options)
    assert "truncated" in hear(intact[: len(intact) // 2])[1][0]


@pytest.mark.parametrize(
    "notes",
    [
        chunk(b"LIST", b"INFO" + chunk(b"ICMT", b"Second visit. " * 999)),
        chunk(b"LIST", b"x" * 9000)[:5000],
        chunk(b"Zoom", b"odd" * 3001) + chunk(b"iXML", b"<a/>" * 999),
        chunk(b"Zoom", b"even" * 3000) + b"TAG" + bytes(125),
        bytes(6) + chunk(b"id3 ", b"x" * 9000),
        b"APETAGEX" + b"x" * 9000,
        bytes(50_000),
        chunk(b"Zoom", b"even" * 3000) + bytes(5000),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("codec", ["pcm_s16le", "pcm_s24le"])
def test_notes_outside_the_riff_size_are_not_heard(whole, sounds_like, notes, codec):
    intact = whole("wav", codec)
    sounds_like(intact + notes, intact)
    sounds_like(intact + notes + intact, intact * 2)


@pytest.mark.parametrize("size", [0, 9000, 0x7FFF_F000, 2**32 - 1])
@pytest.mark.parametrize(
    ("kind", "name", "order"), [(("wav",), b"data", "<"), (("aiff", "pcm_s16be"), b"SSND", ">")]
)
def test_notes_behind_sound_of_unknown_size_are_not_heard(whole, sounds_like, kind, name, order, size):
    intact = whole(*kind)
    notes = chunk(b"ID3 ", b"Second visit. " * 999, order)
    sounds_like(resized(intact, name, f"{order}I", size) + notes, intact)


def test_silence_at_a_stale_end_does_not_hide_the_speech_behind_it(tmp_path, sounds_like):
    intact = encode(tmp_path / "a", np.concatenate([SOUND, np.zeros(40 * RATE), SOUND])).read_bytes()
    sounds_like(resized(intact, b"data", "<I", 2 * len(SOUND)), intact)


def wav(code, block, bits, sound, extra=b"", order="<"):
    fields = (
        struct.pack(f"{order}HHIIHH", code, 1, 8000, 1625 if extra else 8000 * block, block, bits) + extra
    )
    body = b"WAVE" + chunk(b"fmt ", fields, order) + chunk(b"data", sound, order)
    return chunk(b"RIFF" if order == "<" else b"RIFX", body, order)


@pytest.mark.parametrize(("code", "bits"), [(1, 16), (1, 24), (1, 32), (3, 32), (0xFFFE, 24)])
def test_a_big_endian_wav_is_refused_by_name(hear, code, bits):
    with pytest.raises(PrivsdkError, match="big-endian WAV"):
        hear(wav(code, bits // 8, bits, SOUND[:12_000].astype(">f4").tobytes(), order=">"))


def test_a_big_endian_wav_of_single_bytes_is_read(hear):
    sound = (128 + 127 * SOUND).astype("u1").tobytes()
    np.testing.assert_array_equal(hear(wav(1, 1, 8, sound, order=">"))[0], hear(wav(1, 1, 8, sound))[0])


@pytest.mark.parametrize("blocks", [1, 49, 51, 199])
def test_padding_that_sox_counts_as_gsm_is_no_damage(hear, blocks):
    # Any 65 bytes are two valid frames of GSM.
    sound, samples_per_block = np.random.default_rng(0).bytes(65 * blocks), struct.pack("<HH", 2, 320)
    heard, warnings = hear(wav(0x31, 65, 0, sound + b"\0", samples_per_block))
    assert (len(heard), warnings) == (blocks * 640, [])
    np.testing.assert_array_equal(heard, hear(wav(0x31, 65, 0, sound, samples_per_block))[0])


@each_container
def test_any_header_gives_audio_or_one_line(whole, hear, container, codec, options, name, packing):
    intact, random = (
        np.frombuffer(whole(container, codec, **options)[:9000], np.uint8),
        np.random.default_rng(0),
    )
    for _ in range(30):
        content = intact.copy()
        content[random.integers(4, 120, size=3)] = random.choice([0, 1, 127, 128, 255], size=3)
        try:
            assert np.isfinite(hear(content.tobytes())[0]).all()
        except PrivsdkError as error:
            assert "c.bin: " in str(error)

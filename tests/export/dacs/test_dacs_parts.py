import math

import numpy as np
import pytest
import torch
from torch import nn

from privsdk import PrivsdkError
from privsdk_export.dacs import losses, nets
from privsdk_export.dacs.dataset import read_dataset
from privsdk_export.dacs.device import pieces
from privsdk_export.dacs.evaluation import rare_words
from privsdk_export.dacs.figures import svm_figures
from privsdk_export.dacs.recipe import Protection, read_recipe
from privsdk_export.dacs.server import without_timing
from privsdk_export.data.transcripts import normalise, spell
from privsdk_export.evaluation.attackers import kernels

CORPUS = 'id = "a"\n[[corpora]]\nname = "c"\nmanifest = "m.csv"\ntasks = ["words", "condition"]\n'


@pytest.mark.parametrize("p", [-100, -80, -20, 0, 1, 20, 60, 100])
@pytest.mark.parametrize("noise_scale", [0, 1])
def test_p_moves_the_weakest_decisions_first(p, noise_scale):
    margins = torch.randn(40, 50) + 2 * torch.randn(40, 1)
    noise = noise_scale * torch.randn(40, 50)
    mask = nets.toggle(margins, noise, torch.tensor(p))
    for row, drawn, found in zip(margins, (margins + noise > 0).tolist(), mask, strict=True):
        movable = sorted(
            (node for node in range(50) if drawn[node] == (p > 0)), key=lambda node: p * row[node]
        )
        for node in movable[: len(movable) * abs(p) // 100]:
            drawn[node] = not drawn[node]
        assert found.tolist() == drawn


def test_the_gumbel_mask_is_hard_and_its_gradient_is_soft():
    margins = torch.full((20_000,), 1.0, requires_grad=True)
    mask = nets.gumbel_mask(margins, 1)
    mask.sum().backward()
    assert set(mask.tolist()) == {0, 1}
    reference = nn.functional.gumbel_softmax(torch.tensor([[1.0, 0]]).expand(20_000, 2), hard=True)
    assert mask.mean().item() == pytest.approx(reference[:, 0].mean().item(), abs=0.02)
    assert 0.1 < margins.grad.mean() < 0.25


def test_a_node_that_is_off_does_not_send_its_sign():
    shield = nets.Shield(Protection(method="align"), nn.Linear(8, 3), nets.AlignedGate(8, 0.25))
    sent = shield(-torch.ones(5, 8))
    assert (sent == 0).sum() == 5 * 2
    assert not sent[sent == 0].signbit().any()


@pytest.mark.parametrize("seed", range(5))
def test_the_matching_gate_finds_a_shift_and_a_spread_and_its_mask_tells_nothing(seed):
    torch.manual_seed(seed)
    decoder, positive = nn.Linear(12, 4).requires_grad_(False), torch.arange(60) < 30
    decoder.load_state_dict({"weight": torch.eye(4, 12), "bias": torch.zeros(4)})
    # Patients say other words, which is no reason to mask the nodes that spell them. No one says token 3.
    tokens = (torch.rand(60, 80) < 0.2 + 0.6 * positive[:, None]).long() + torch.randint(2, (60, 80))
    speech = torch.eye(4, 12)[tokens] + 0.05 * torch.randn(60, 80, 12)
    speech[positive, :, 10] += 0.05
    speech[positive, :, 11] *= 2
    gate = nets.MatchingGate(decoder, 2 / 12)
    gate.fit_means(speech)
    gate.fit_ranks(speech, positive)
    shield, frames = nets.Shield(Protection(method="matching"), decoder, gate), speech.flatten(0, 1)
    sent, mask = shield.protect(frames)
    assert mask.unique(dim=0).tolist() == [[True] * 10 + [False] * 2]
    assert sent[:, :10].equal(frames[:, :10])
    assert len(sent[:, 10:].unique(dim=0)) == 3
    all_off = shield(torch.cat([frames, torch.eye(12)[3:4]]), torch.tensor(100))
    assert decoder(all_off).argmax(dim=1).tolist() == [*tokens.flatten().tolist(), 3]
    assert len(all_off.unique(dim=0)) == 4


def test_a_word_is_rare_if_few_speakers_say_it_however_often():
    transcripts = ["blue spot"] * 5 + ["blue spart"] * 5 + [""]
    shares = rare_words(transcripts, np.array([*"abcde", *"fffff", "g"]))
    assert shares.ravel().tolist() == [0] * 5 + [0.5] * 5 + [0]


def test_the_losses_have_the_published_values():
    scores = torch.tensor([[0.2, 0.8], [0.6, 0.4]]).log()
    recall = losses.recall_loss(scores, torch.tensor([True, False]), 0.9)
    assert recall.item() == pytest.approx(1 - (0.9 * 0.8 + 0.1 * 0.6) / 2)
    first, second = torch.tensor([[4.0, 3]]), torch.tensor([[6.0, 8]])
    margin = losses.additive_margin_loss(first, second, 2 * torch.eye(2), 30, 0.4)
    assert margin.item() == pytest.approx(math.log1p(math.exp(30 * 0.6 - 30 * (0.8 - 0.4))), rel=1e-4)
    values = torch.tensor([3.0], requires_grad=True)
    reversed_ = losses.reverse_gradient(values, 0.5)
    reversed_.square().backward()
    assert (reversed_.item(), values.grad.item()) == (3, -3)


def test_the_papers_figures_follow_from_its_counts():
    """The paper's DACS row: of 24 patients, 18 are detected without protection and 12 with it."""
    positive, before = np.arange(48) < 24, np.arange(48) < 18
    after = (np.arange(48) < 12) | (np.arange(48) >= 40)
    found = {
        name: 100 * each[0] for name, each in svm_figures(positive, after, before, np.ones((1, 48))).items()
    }
    assert [found["dpe"], found["svm_error"], found["svm_f1_error"]] == pytest.approx(
        [33.33, 41.67, 45.45], abs=0.01
    )


def test_attackers_find_a_leak_in_the_mask_and_nothing_in_noise():
    random = np.random.default_rng(0)
    speakers = np.repeat(np.arange(100), 2)
    positive = speakers % 2 == 1
    # A voiceprint would give the label away if a speaker stood on both sides.
    voices = random.normal(size=(100, 20))[speakers]
    views = {"means": voices, kernels.MASK: random.normal(size=(200, 4)) + 2 * positive[:, None]}
    scores = kernels.attack(views, kernels.Cohort(speakers, positive, speakers < 80))
    for name, score in scores.items():
        accuracy = np.mean((score > 0) == positive[:160])
        assert accuracy > 0.85 if kernels.MASK in name else accuracy < 0.66, name


@pytest.mark.parametrize("seed", range(12))
def test_pieces_give_each_frame_once_whatever_the_chunks(seed):
    random = np.random.default_rng(seed)
    length = [1600, 160_000, 160_001, 288_000][seed] if seed < 4 else random.integers(1600, 1_500_000)
    samples = np.arange(length, dtype=np.float32)
    found = list(pieces(np.split(samples, np.sort(random.integers(length, size=seed))), 320))
    starts = np.concatenate([piece[:-399:320][kept] for piece, kept in found])
    np.testing.assert_array_equal(starts, samples[:-399:320])
    assert max(len(piece) for piece, _ in found) <= 160_000


@pytest.mark.parametrize("seed", range(4))
def test_pieces_meet_in_a_pause(seed):
    random = np.random.default_rng(seed)
    samples, pause = random.normal(size=200_000).astype(np.float32), random.integers(260, 430)
    samples[320 * pause :][:3200] /= 100
    (_, kept), *_ = pieces([samples], 320)
    assert pause < kept.stop < pause + 10


def test_text_is_read_as_ctc_and_compared_without_case_or_punctuation():
    assert spell([2, 1, 1, 0, 1, 2, 2, 0, 2, 1, 2], ["", "L", " "]) == "LL L"
    assert normalise(" Don\u2019t  STOP, 'well-known' cafe\u0301! ") == "don't stop well known café"


@pytest.mark.parametrize("seed", range(20))
def test_text_without_timing_spells_the_same_and_is_the_same_at_any_pace(seed):
    random, tokens = np.random.default_rng(seed), ["", "", "A", "B", " "]
    best = random.integers(5, size=40)
    sent = list(without_timing(best, tokens))
    assert spell(sent, tokens) == spell(best, tokens)
    assert sent == list(without_timing([4, 0, *np.repeat(best, random.integers(1, 6, 40)), 0], tokens))
    assert len(sent) <= 2 * len(spell(best, tokens)) + 3


@pytest.mark.parametrize("name", ["adress", "small"])
def test_the_papers_recipes_have_its_rows(recipes, name):
    recipe = read_recipe(recipes / "dacs" / f"{name}.toml")
    assert sorted([0, *recipe.protections["dacs"].sweep]) == list(range(-80, 81, 20))
    assert len(recipe.protections) == 7


@pytest.mark.parametrize("name", ["hoarseness", "planted", "recommended"])
def test_the_published_trials_use_the_gate_as_published(recipes, name):
    recipe = read_recipe(recipes / "dacs" / f"{name}.toml")
    assert recipe.split.is_file()
    assert recipe.protections["dacs"].model_copy(update={"sweep": []}) == Protection()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "recipe.toml"', "extends itself"),
        ('extends = "other.toml"', "other.toml: cannot read"),
        (CORPUS + "[gate]\nstep = 3", "gate.step is not a setting"),
        (
            CORPUS + '[protections.dacs]\nmethod = "none"\np = 20',
            "need the method toggling, align or matching",
        ),
        (CORPUS + '[protections.dacs]\nmethod = "reversal"', "needs encoder.fine_tuned_layers"),
        (CORPUS + "[condition.planted]\n[encoder]\nfine_tuned_layers = 1", "fine_tuned_layers must be 0"),
        (CORPUS + "[protections.mine]", "deploy must name one of the protections: mine"),
        (CORPUS.replace('"words", ', ""), "no corpus has the task words"),
    ],
)
def test_a_faulty_recipe_names_its_fault(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(PrivsdkError, match=message):
        read_recipe(tmp_path / "recipe.toml")


def test_matched_speakers_of_a_folded_corpus_are_kept_for_the_test(tmp_path):
    def catalogue(part, change=lambda text: text):
        rows = [f"a.wav,s{n},{('healthy', 'pathological')[n % 2]},A,{int(n >= 20)}\n" for n in range(30)]
        (tmp_path / "m.csv").write_text(change("path,speaker,label,text,matched\n" + "".join(rows)))
        return read_dataset(read_recipe(tmp_path / "recipe.toml"), part)[0]

    (tmp_path / "a.wav").touch()
    (tmp_path / "split.csv").write_text(
        "group,part\n" + "".join(f"s{n},fold{n % 5 + 1}\n" for n in range(30))
    )
    (tmp_path / "recipe.toml").write_text('split = "split.csv"\n' + CORPUS)
    parts = [each.part for each in catalogue("test")]
    assert parts == ["validation", *["train"] * 4] * 4 + ["test"] * 10
    assert [each.part for each in catalogue("validation")] == parts[:20]
    with pytest.raises(PrivsdkError, match="the label 'sick' is neither 'pathological' nor 'healthy'"):
        catalogue("test", lambda text: text.replace("pathological", "sick"))
    with pytest.raises(PrivsdkError, match="s0 has two values of label"):
        catalogue("test", lambda text: text.replace("s1,", "s0,"))
    with pytest.raises(PrivsdkError, match="fewer than two train speakers are 'pathological'"):
        catalogue("test", lambda text: text.replace("pathological", "healthy"))


def test_a_rating_labels_the_rows_of_one_task_and_unrated_rows_are_left_out(tmp_path):
    rows = [f"a.wav,s{n},A,{task},{(34.9, 35)[n % 2]}\n" for n in range(40) for task in ("Reading", "vowel")]
    (tmp_path / "m.csv").write_text("path,speaker,text,task,severity\na.wav,x,A,reading,\n" + "".join(rows))
    (tmp_path / "a.wav").touch()
    rating = 'scored_task = "reading"\n[condition.rating]\ncolumn = "Severity"\npositive_from = 35'
    (tmp_path / "recipe.toml").write_text(CORPUS + rating)
    utterances, _ = read_dataset(read_recipe(tmp_path / "recipe.toml"), "test")
    assert [each.positive for each in utterances] == [False, True] * 20

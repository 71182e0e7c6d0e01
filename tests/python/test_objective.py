"""Examples, supervision and the loss, without torch."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import chainlat


def of_length(scored, length):
    return [i for i, frames in enumerate(scored.lengths) if frames == length]


def test_an_example_shows_its_parts(scored):
    example, frames = scored.examples[0], scored.lengths[0]
    features, indexes = example.inputs["input"]
    output = example.outputs["output"]
    assert features.shape == (3 * frames + 18, 40)
    assert indexes.tolist() == [[0, t, 0] for t in range(-9, 3 * frames + 9)]
    assert (output.first_frame, output.frame_step) == (0, 3)
    assert output.deriv_weights.shape == (1, frames)
    supervision = output.supervision
    assert (supervision.num_frames, supervision.num_pdfs, supervision.weight) == (frames, 72, 1)
    assert supervision.constrained
    assert len(supervision.graphs) == 1


def test_a_new_example_from_changed_parts(scored):
    old = scored.examples[0]
    features, indexes = old.inputs["input"]
    ivector = chainlat.ExampleInput(np.ones((1, 5)), [[0, 0, 0]])
    inputs = {"input": chainlat.ExampleInput(features * 2, indexes), "ivector": ivector}
    new = pickle.loads(pickle.dumps(chainlat.Example(inputs, old.outputs)))
    assert_array_equal(new.inputs["input"].features, features * 2)
    assert new.inputs["ivector"].features.shape == (1, 5)
    assert pickle.dumps(new.outputs["output"]) == pickle.dumps(old.outputs["output"])
    with pytest.raises(ValueError, match="shape"):
        chainlat.Example({"input": chainlat.ExampleInput(features[1:], indexes)}, old.outputs)
    with pytest.raises(chainlat.Error, match="one word"):
        chainlat.Example({"two words": ivector}, old.outputs)


def test_objectives_are_kaldis(scored, denominator):
    result = chainlat.chain_objective(scored.outputs, scored.examples, denominator, posteriors=True)
    assert_allclose(result.objective, scored.objectives, atol=1e-3)
    assert result.weight.tolist() == scored.lengths
    assert not result.status.any()
    assert_allclose(result.derivative.sum(2), 0, atol=1e-4)
    assert result.posteriors.sum(2).max() == pytest.approx(1, abs=1e-4)


def test_the_derivative_predicts_a_small_change(scored, denominator):
    packed = chainlat.pack_supervision(scored.examples, apply_deriv_weights=False)
    outputs = np.random.default_rng(0).normal(size=scored.outputs.shape)

    def run(at):
        return chainlat.chain_objective(at, packed, denominator, backend="reference")

    derivative = run(outputs).derivative
    change = run(outputs + 0.01 * derivative).objective - run(outputs - 0.01 * derivative).objective
    assert_allclose(change, 0.02 * (derivative**2).sum((1, 2)), rtol=1e-3)


def test_merging_changes_no_result(scored, denominator):
    members = of_length(scored, 34)
    examples = [scored.examples[i] for i in members]
    outputs = scored.outputs[members, :34]
    merged = chainlat.Example.merge(examples)
    supervision = chainlat.Supervision.merge([e.outputs["output"].supervision for e in examples])
    assert pickle.dumps(supervision) == pickle.dumps(merged.outputs["output"].supervision)
    stacked = np.concatenate([example.inputs["input"].features for example in examples])
    assert_array_equal(merged.inputs["input"].features, stacked)
    apart, together = (
        chainlat.chain_objective(outputs, e, denominator) for e in (examples, merged)
    )
    assert_allclose(together.objective, apart.objective, atol=1e-3)
    assert_allclose(together.derivative, apart.derivative, atol=1e-4)
    with pytest.raises(chainlat.InvalidError, match="member 1"):
        chainlat.Example.merge([examples[0], scored.examples[of_length(scored, 47)[0]]])


@pytest.mark.parametrize("constrained", [True, False])
def test_a_numerator_from_arrays_scores_its_one_path(denominator, constrained):
    outputs = np.random.default_rng(1).normal(size=(2, 3, 72))
    graphs = [
        chainlat.Graph([0, 1, 2], [1, 2, 3], labels, final_costs={3: cost})
        for labels, cost in [([1, 2, 3], 0), ([4, 5, 6], 0.5)]
    ]
    outputs[1] = outputs[0]
    supervisions = [
        chainlat.Supervision(g, 3, 72, weight=2, constrained=constrained) for g in graphs
    ]
    gap = outputs[0, [0, 1, 2], [0, 1, 2]].sum() - outputs[0, [0, 1, 2], [3, 4, 5]].sum() + 0.5
    for numerators, weight in [(graphs, 1), (supervisions, 2)]:
        first, second = chainlat.chain_objective(outputs, numerators, denominator).objective
        assert first - second == pytest.approx(weight * gap, abs=1e-4)
    with pytest.raises(chainlat.Error, match=r"6|label"):
        chainlat.Supervision(graphs[1], 3, 5, constrained=constrained)


def test_packing_explains_what_it_lacks():
    graph = chainlat.Graph([0], [0], [3], final_costs={0: 0})
    with pytest.raises(ValueError, match="lengths"):
        chainlat.pack_supervision([graph], num_pdfs=4)
    with pytest.raises(ValueError, match="2 sequences but 1 lengths"):
        chainlat.pack_supervision([graph, graph], lengths=[3], num_pdfs=4)
    with pytest.raises(chainlat.InvalidError, match="sequence 0"):
        chainlat.pack_supervision([graph], lengths=[3], num_pdfs=2)
    with pytest.raises(chainlat.InvalidError, match="label 0"):
        chainlat.Denominator(chainlat.Graph([0, 0], [0, 0], [0, 1], final_costs={0: 0}))


def test_no_argument_is_cut_to_fit_its_c_type(scored, denominator):
    graph, example, wrap = (
        chainlat.Graph([0], [0], [3], final_costs={0: 0}),
        scored.examples[0],
        2**32,
    )
    output, outputs = example.outputs["output"], np.zeros((1, 3, 72))
    for call in [
        lambda: chainlat.Supervision(graph, wrap + 3, 72),
        lambda: chainlat.Supervision(graph, 3, wrap + 72),
        lambda: chainlat.Example(example.inputs, {"a": output._replace(first_frame=wrap)}),
        lambda: chainlat.Example(example.inputs, {"a": output._replace(frame_step=wrap + 3)}),
        lambda: chainlat.Denominator(graph, wrap + 72),
        lambda: chainlat.pack_supervision(graph, lengths=[3], num_pdfs=wrap + 72),
        lambda: chainlat.chain_objective(outputs, graph, denominator, num_threads=wrap + 1),
    ]:
        with pytest.raises(ValueError, match="must fit in 32 bits"):
            call()
    with pytest.raises(ValueError, match="memory_limit"):
        chainlat.chain_objective(outputs, graph, denominator, memory_limit=-1)


def test_objects_of_the_wrong_class_are_named(scored, denominator):
    example = scored.examples[0]
    with pytest.raises(TypeError, match="expected a Denominator, not Graph"):
        chainlat.chain_objective(scored.outputs, scored.examples, denominator.graph)
    with pytest.raises(TypeError, match="expected a Supervision, not Graph"):
        chainlat.Example(example.inputs, {"output": chainlat.ExampleOutput(denominator.graph)})
    with pytest.raises(TypeError, match=r"such as chainlat\.LATTICE"):
        next(chainlat.read_table("ark:absent", chainlat.Lattice))


def test_paths_serve_for_graphs(denominator, sample, tmp_path):
    graph = chainlat.Graph([0, 0, 1], [0, 1, 1], [2, 3, 4], final_costs={1: 0})
    graph.write(tmp_path / "numerator.fst")
    outputs = np.random.default_rng(0).normal(size=(1, 6, 72))
    expected = chainlat.chain_objective(outputs, graph, denominator).objective
    for numerator in (tmp_path / "numerator.fst", str(tmp_path / "numerator.fst")):
        for given in (numerator, [numerator]):
            assert (
                chainlat.chain_objective(outputs, given, sample / "den.fst").objective == expected
            )
    with pytest.raises(chainlat.StreamError, match="absent"):
        chainlat.chain_objective(outputs, graph, tmp_path / "absent")


def test_a_denominator_pickled_without_exact_is_for_chunks(denominator):
    class Released:
        def __reduce__(self):
            return chainlat.Denominator, (denominator.graph, 72)

    assert not pickle.loads(pickle.dumps(Released())).exact


def test_threads_share_a_denominator(scored, denominator):
    def run(i):
        return chainlat.chain_objective(scored.outputs[[i]], scored.examples[i], denominator)

    with ThreadPoolExecutor(4) as pool:
        objectives = [result.objective[0] for result in pool.map(run, range(32))]
    assert_allclose(objectives, scored.objectives, atol=1e-3)

import torch

from covid_bundle.training import create_optimizer


def test_a_wide_layer_steps_as_in_torchs_muon_and_the_rest_as_in_adamw():
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(16, 32, 3)
    first = layer.weight.detach().flatten(1).clone()
    weight, bias = first.clone().requires_grad_(), layer.bias.detach().clone().requires_grad_()
    optimizers = [
        create_optimizer(network=layer, optimizer_name="muon", learning_rate=0.01, weight_decay=0.1),
        torch.optim.AdamW([bias], 0.01, weight_decay=0.1),
        torch.optim.Muon([weight], 0.01, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        weight.grad, bias.grad = torch.randn_like(weight), torch.randn_like(bias)
        layer.weight.grad, layer.bias.grad = weight.grad.view_as(layer.weight).clone(), bias.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert torch.allclose(layer.bias, bias, atol=1e-6)
    assert (layer.weight.flatten(1) - weight).norm() < 0.03 * (weight - first).norm()  # torch's works in bfloat16

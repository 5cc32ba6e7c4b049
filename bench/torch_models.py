"""PyTorch models with random weights and synthetic data. The tests train them too."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional
from torchvision import models

PRECISIONS = ("float32", "autocast")
# A model, and its loss on a fixed batch.
Task = tuple[nn.Module, Callable[[], torch.Tensor]]
# An op to run, and what it reads.
Case = tuple[Callable[[], torch.Tensor], list[torch.Tensor]]


def deeplab() -> Task:
    model = models.segmentation.deeplabv3_resnet50(weights=None, weights_backbone=None, num_classes=3)
    images = torch.randn(4, 3, 256, 256)
    labels = functional.avg_pool2d(images, 31, 1, 15).argmax(1)
    return model, lambda: functional.cross_entropy(model(images)["out"], labels)


def mask_rcnn() -> Task:
    model = models.detection.maskrcnn_resnet50_fpn(weights=None, weights_backbone=None, num_classes=3, min_size=512)
    images = list(torch.rand(2, 3, 512, 512))
    boxes = torch.tensor([[20.0, 30, 200, 260], [250, 100, 500, 480], [60, 330, 130, 400]])
    masks = torch.zeros(3, 512, 512, dtype=torch.uint8)
    for mask, (left, top, right, bottom) in zip(masks, boxes.int().tolist(), strict=True):
        mask[top:bottom, left:right] = 1
    targets = [{"boxes": boxes, "labels": torch.tensor([1, 2, 1]), "masks": masks}] * 2
    return model, lambda: sum(model(images, targets).values())


def unet_3d() -> Task:
    def block(inputs: int, outputs: int) -> nn.Module:
        convolutions = [nn.Conv3d(channels, outputs, 3, padding=1) for channels in (inputs, outputs)]
        return nn.Sequential(*(layer for one in convolutions for layer in (one, nn.BatchNorm3d(outputs), nn.ReLU())))

    down = nn.ModuleList([block(2, 16), block(16, 32), block(32, 64)])
    up = nn.ModuleList([block(96, 32), block(48, 16)])
    last = nn.Conv3d(16, 2, 1)
    volumes = torch.randn(2, 2, 64, 64, 64)

    def loss() -> torch.Tensor:
        skips = [down[0](volumes)]
        for layer in down[1:]:
            skips.append(layer(functional.max_pool3d(skips[-1], 2)))
        x = skips.pop()
        for layer in up:
            x = layer(torch.cat([functional.interpolate(x, scale_factor=2, mode="trilinear"), skips.pop()], 1))
        return functional.cross_entropy(last(x), volumes.argmax(1))

    return nn.ModuleList([down, up, last]), loss


def spatial_transformer() -> Task:
    def head(outputs: int) -> nn.Sequential:
        body = [nn.Conv2d(32, 64, 3, 2), nn.ReLU(), nn.AdaptiveAvgPool2d(5), nn.Flatten()]
        return nn.Sequential(*body, nn.Linear(1600, outputs))

    features, locate, classify = nn.Conv2d(3, 32, 3, padding=1, padding_mode="reflect"), head(6), head(8)
    labels = torch.randint(8, [64])
    images = torch.randn(64, 3, 64, 64) + labels[:, None, None, None] / 4
    identity = torch.eye(2, 3)

    def loss() -> torch.Tensor:
        x = features(images)
        grid = functional.affine_grid(identity + locate(x).view(-1, 2, 3) / 10, list(x.shape), align_corners=False)
        return functional.cross_entropy(classify(functional.grid_sample(x, grid, align_corners=False)), labels)

    return nn.ModuleList([features, locate, classify]), loss


def gcn() -> Task:
    from torch_geometric.nn import GCN

    model = GCN(128, 128, 3, 16)
    nodes, edges = torch.randn(50_000, 128), torch.randint(50_000, [2, 500_000])
    labels = nodes[:, :16].argmax(1)
    return model, lambda: functional.cross_entropy(model(nodes, edges), labels)


MODELS = {
    "DeepLabV3": deeplab,
    "Mask R-CNN": mask_rcnn,
    "3D U-Net": unet_3d,
    "spatial transformer": spatial_transformer,
    "GCN": gcn,
}


class Training:
    def __init__(self, make: Callable[[], Task], precision: str, rate: float = 1e-4) -> None:
        torch.manual_seed(1)
        with torch.device("cuda"):
            self.model, self.loss = make()
        self.optimizer = torch.optim.Adam(self.model.cuda().parameters(), rate, fused=True, capturable=True)
        self.is_mixed = precision == "autocast"

    def step(self) -> torch.Tensor:
        self.optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, self.is_mixed, cache_enabled=False):
            loss = self.loss()
        loss.backward()
        self.optimizer.step()
        return loss.detach()

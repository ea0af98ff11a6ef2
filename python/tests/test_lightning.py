import json
import os
import subprocess
import sys
from pathlib import Path

import lightning
import pytest
import pytorch_lightning
import torch

import flatlab
from flatlab.lightning import RunCallback

pytestmark = pytest.mark.filterwarnings("ignore")
LOADER = torch.utils.data.DataLoader(torch.ones(4, 1), batch_size=2)


def module_of(package, fails_in=None):
    class Module(package.LightningModule):
        """Each figure is a known function of the epoch."""

        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            if self.current_epoch == fails_in:
                raise MemoryError("full")
            self.log("train_loss", 10.0 - self.current_epoch, on_step=True, on_epoch=True)
            return self.layer(batch).sum()

        def validation_step(self, batch):
            self.log("val_acc", self.current_epoch / 8)

        def test_step(self, batch):
            self.log("test_accuracy", 0.75)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    return Module()


def trainer_of(package, **options):
    callback = RunCallback("run", method="sgd", seed=0)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return package.Trainer(
        max_epochs=4, accelerator="cpu", callbacks=[callback], **quiet, **options
    )


def logged():
    lines = [json.loads(line) for line in Path("run/metrics.jsonl").read_text().splitlines()]
    assert all(line.pop("seconds") > 0 for line in lines)
    return lines


@pytest.mark.parametrize("package", [lightning, pytorch_lightning])
def test_each_epoch_has_its_own_figures_and_no_stale_ones(package):
    trainer, module = trainer_of(package, check_val_every_n_epoch=2), module_of(package)
    trainer.fit(module, LOADER, LOADER)
    trainer.test(module, LOADER, verbose=False)
    assert logged() == [
        {"epoch": 0, "train_loss": 10},
        {"epoch": 1, "train_loss": 9, "val_acc": 1 / 8},
        {"epoch": 2, "train_loss": 8},
        {"epoch": 3, "train_loss": 7, "val_acc": 3 / 8, "test_accuracy": 0.75},
    ]
    assert trainer.callbacks[0].run.finished


def test_a_trial_leaves_no_run_and_a_failed_fit_resumes():
    trainer_of(lightning, fast_dev_run=True).fit(module_of(lightning), LOADER, LOADER)
    assert not Path("run").exists()
    trainer = trainer_of(lightning)
    with pytest.raises(MemoryError):
        trainer.fit(module_of(lightning, fails_in=2), LOADER, LOADER)
    assert flatlab.compare("run")["runs"][0]["problem"] == "MemoryError: full"
    checkpoint = trainer.checkpoint_callback.best_model_path
    trainer_of(lightning).fit(module_of(lightning), LOADER, LOADER, ckpt_path=checkpoint)
    assert logged() == [{"epoch": n, "train_loss": 10 - n, "val_acc": n / 8} for n in range(4)]
    assert flatlab.compare("run")["runs"][0]["status"] == "finished"


def test_two_processes_write_one_run():
    Path("train.py").write_text(
        "from test_lightning import *\n"
        "trainer = trainer_of(lightning, devices=2, strategy='ddp')\n"
        "trainer.fit(module_of(lightning), LOADER, LOADER)\n"
        "assert flatlab.Run('run', method='sgd', seed=0)._writes == trainer.is_global_zero\n"
    )
    paths = [str(Path(__file__).parent), *sys.path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    subprocess.run([sys.executable, "train.py"], env=environment, check=True, timeout=600)
    assert logged() == [{"epoch": n, "train_loss": 10 - n, "val_acc": n / 8} for n in range(4)]

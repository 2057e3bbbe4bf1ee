"""Start Jupyter kernels on Unix sockets, so that several can start at once.

Over TCP, Jupyter picks free ports and the kernel binds them a second later. If another process
has taken one by then, the kernel dies. JUPYTER_DEFAULT_PROVISIONER_NAME=recsys-ipc selects this
provisioner for papermill and nbval alike.
"""

import tempfile
from pathlib import Path
from typing import Any, cast

from jupyter_client.manager import KernelManager
from jupyter_client.provisioning import LocalProvisioner


class IPCProvisioner(LocalProvisioner):
    async def pre_launch(self, **kwargs: Any) -> dict[str, Any]:
        manager = cast(KernelManager, self.parent)
        manager.transport, manager.cache_ports = "ipc", False
        manager.ip = str(Path(tempfile.gettempdir()) / f"kernel-{self.kernel_id}")
        return await super().pre_launch(**kwargs)

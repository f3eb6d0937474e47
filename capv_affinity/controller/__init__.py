"""The impure shell around `reconcile.step`.

Both clients block, so this is threads: a watcher for each kind, a poller for each vCenter session, bounded pools that
carry actions out, and one thread that decides. A slow or dead vCenter holds up only threads of its own.
"""

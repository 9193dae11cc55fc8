# For torchrun, with any recipe. The processes share each batch, so batch_size must be a multiple of their number.

distributed: true

"""An ensemble of networks that scores whole images."""

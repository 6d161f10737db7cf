"""The multinomial logit model: `multinom`, after `nnet::multinom`."""

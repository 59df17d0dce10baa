# The neighbour is installed too, so that a change to its description is tested here.
skills: [./SKILL.md, ../inbox-triage/SKILL.md]

tasks:
  - name: Sends an invitation
    prompt: Get an invitation out for the team meeting.
    activates: [calendar]

  - name: Stays out of small talk
    prompt: What is the capital of Portugal?
    activates: []

"""Real key presses, clicks and downloads in Chromium, over its DevTools pipe."""

import base64
import json
import os
import select
import subprocess
import time

PATIENCE = 120
_NAMED_KEYS = dict(Enter=13, Escape=27, ArrowLeft=37, ArrowUp=38, ArrowRight=39, ArrowDown=40)


class Browser:
    def __init__(self, folder):
        self.downloads = folder / 'Downloads'
        #: Script errors and blocked resources, and every address that a page asked for.
        self.errors, self.requests = [], []
        flags = [
            *('headless', 'disable-gpu', 'disable-quic', 'no-first-run', 'disable-sync'),
            *('disable-background-networking', 'disable-component-update', 'window-size=1400,900'),
            *('remote-debugging-pipe', f'user-data-dir={folder / "profile"}'),
            *(['no-sandbox'] if os.geteuid() == 0 else []),
        ]
        # Chromium reads commands from descriptor 3, and answers on 4.
        script = 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        command = ['sh', '-c', script, 'sh', *(f'--{flag}' for flag in flags)]
        self._process = subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._buffer, self._events, self._count, self._session = b'', [], 0, None
        self._call(
            'Browser.setDownloadBehavior', behavior='allow', downloadPath=str(self.downloads)
        )
        tab = self._call('Target.createTarget', url='about:blank')['targetId']
        self._session = self._call('Target.attachToTarget', targetId=tab, flatten=True)['sessionId']
        for domain in ('Page', 'Runtime', 'Log', 'Network'):
            self._call(f'{domain}.enable')

    def close(self):
        self._process.stdin.close()
        self._process.wait(PATIENCE)
        self._process.stdout.close()

    def _receive(self):
        while b'\0' not in self._buffer:
            assert select.select([self._process.stdout], [], [], PATIENCE)[0], 'Chromium is silent'
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, 'Chromium has ended'
            self._buffer += chunk
        text, _, self._buffer = self._buffer.partition(b'\0')
        message = json.loads(text)
        self._events.append(message.get('method'))
        if message.get('method') in ('Runtime.exceptionThrown', 'Log.entryAdded'):
            self.errors.append(message['params'])
        elif message.get('method') == 'Network.requestWillBeSent':
            self.requests.append(message['params']['request']['url'])
        return message

    def _call(self, method, **params):
        self._count += 1
        session = dict(sessionId=self._session) if self._session else {}
        command = dict(id=self._count, method=method, params=params, **session)
        self._process.stdin.write(json.dumps(command).encode() + b'\0')
        while (message := self._receive()).get('id') != self._count:
            pass
        assert 'result' in message, message
        return message['result']

    def open(self, path):
        self._events.clear()
        self._call('Page.navigate', url=path.as_uri())
        while 'Page.loadEventFired' not in self._events:
            self._receive()

    def evaluate(self, expression):
        answer = self._call('Runtime.evaluate', expression=expression, returnByValue=True)
        assert 'exceptionDetails' not in answer, answer
        return answer['result'].get('value')

    def texts(self, selector):
        query = f'document.querySelectorAll({json.dumps(selector)})'
        return self.evaluate(f'[...{query}].map(node => node.textContent)')

    def press(self, *keys):
        """A capital letter is pressed with Shift."""
        for key in keys:
            if key in _NAMED_KEYS:
                fields = dict(code=key, windowsVirtualKeyCode=_NAMED_KEYS[key])
                fields.update(text='\r' if key == 'Enter' else '')
            else:
                code = ('Digit' if key.isdigit() else 'Key') + key.upper()
                fields = dict(code=code, text=key, modifiers=8 * key.isupper())
            for event in ('keyDown', 'keyUp'):
                self._call('Input.dispatchKeyEvent', type=event, key=key, **fields)

    def type(self, text):
        self._call('Input.insertText', text=text)

    def click(self, selector):
        box = self.evaluate(
            f'{{ const node = document.querySelector({json.dumps(selector)});'
            'node.scrollIntoView({block: "nearest"}); node.getBoundingClientRect().toJSON() }'
        )
        place = dict(x=box['x'] + box['width'] / 2, y=box['y'] + box['height'] / 2)
        for event in ('mousePressed', 'mouseReleased'):
            self._call('Input.dispatchMouseEvent', type=event, button='left', clickCount=1, **place)

    def downloaded(self, name):
        deadline = time.monotonic() + PATIENCE
        while not ((path := self.downloads / name).exists() and path.stat().st_size):
            assert time.monotonic() < deadline, f'{name} was not saved'
            time.sleep(0.05)
        return path

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._call('Page.captureScreenshot')['data']))
